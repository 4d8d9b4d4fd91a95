import { CsvError, parse } from "csv-parse/sync";
import * as z from "zod";
import { UsageError } from "../../lib/cli/usage.ts";
import { decode, readUpTo, whyUnreadable } from "../../lib/config/text.ts";
import type { Catalog, InstanceType } from "../aws/ec2/catalog.ts";

const MAX_BYTES = 4 * 2 ** 20;

const whole = (least: number) =>
  z
    .string("is empty")
    .regex(/^\d{1,9}(\.00?)?$/, "must be a whole number, with no separator or unit")
    .transform(Number)
    .pipe(z.number().min(least, `must be at least ${least}`));

/** Nothing costs a thousand dollars an hour, so a comma can only be a decimal one. */
const price = z
  .string("is empty")
  .regex(/^\$?(\d{1,3}([.,]\d+)?|[.,]\d+)([eE][-+]?\d{1,2})?$/, "must be dollars an hour, such as 0.096")
  .transform((text) => Number(text.replace("$", "").replace(",", ".")))
  .pipe(z.number().positive("must be more than 0").lt(1000, "must be dollars an hour"));

const lowerCase = z.string("is empty").toLowerCase();

const row = z.object({
  type: lowerCase.regex(/^[a-z][-a-z0-9]{0,30}\.[-a-z0-9]{1,30}$/, "must be an instance type, such as m6i.large"),
  arch: lowerCase.pipe(z.enum(["amd64", "x86_64", "arm64"], "must be amd64 or arm64")),
  vcpu: whole(1).pipe(z.number().max(10_000, "must be at most 10000")),
  memory_mib: whole(1),
  enis: whole(1),
  ipv4_per_eni: whole(1),
  on_demand_usd: price,
  spot_usd_estimate: price.optional(),
  cpu_maker: z.string().default(""),
  gpus: whole(0).default(0),
  gpu_name: z.string().optional(),
  accelerators: whole(0).default(0),
  nvme_gb: whole(0).default(0),
  max_pods: whole(1).optional(),
  alloc_cpu_milli: whole(0).optional(),
  alloc_memory_mib: whole(0).optional(),
});

const REQUIRED = Object.entries(row.shape).flatMap(([name, cell]) => (cell.safeParse(undefined).success ? [] : name));

function typeOf(cells: z.infer<typeof row>): InstanceType {
  return {
    name: cells.type,
    architecture: cells.arch === "arm64" ? "arm64" : "x86_64",
    cpuMaker: cells.cpu_maker,
    cpus: cells.vcpu,
    memoryMiB: cells.memory_mib,
    gpus: cells.gpus,
    gpuName: cells.gpu_name ?? (cells.gpus > 0 ? "GPU" : undefined),
    accelerators: cells.accelerators,
    nvmeGB: cells.nvme_gb,
    interfaces: cells.enis,
    addresses: cells.ipv4_per_eni,
    price: cells.on_demand_usd,
    spotPrice: cells.spot_usd_estimate,
    allocatable: { millicores: cells.alloc_cpu_milli, memoryMiB: cells.alloc_memory_mib, pods: cells.max_pods },
  };
}

const columnOf = (heading: string): string => heading.trim().toLowerCase().replace(/[ -]+/g, "_");

/** The header is the first line that has the column `vcpu`, and says what separates the cells. */
function recordsOf(text: string, refuse: (cause: string) => never) {
  const lines = text.split(/\r\n?|\n/);
  const start = lines.findIndex((line) => /(^|[,;\t|])[\s"]*vcpu[\s"]*([,;\t|]|$)/i.test(line));
  if (start < 0) refuse(`has no header with the columns ${REQUIRED.join(", ")}`);
  const columns = (header: string[]): string[] => {
    const names = header.map(columnOf);
    const missing = REQUIRED.filter((name) => !names.includes(name));
    if (missing.length > 0) refuse(`has no column ${missing.join(", ")}`);
    const repeated = names.find((name, index) => Object.hasOwn(row.shape, name) && names.indexOf(name) < index);
    return repeated ? refuse(`has the column ${repeated} twice`) : names;
  };
  const delimiter = /[,;\t|]/.exec(lines[start] ?? "")?.[0];
  const settings = { delimiter, trim: true, comment: "#", comment_no_infix: true, skip_empty_lines: true };
  const records: { line: number; cells: Record<string, string> }[] = [];
  try {
    parse<Record<string, string>>(lines.map((line, index) => (index < start ? "" : line)).join("\n"), {
      ...settings,
      columns,
      on_record(record, { lines: line }) {
        const filled = Object.entries(record).filter(([, cell]) => cell.trim() !== "");
        if (filled.length > 0) records.push({ line, cells: Object.fromEntries(filled.map(([k, v]) => [k, v.trim()])) });
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    refuse(`is not CSV: ${error.message}`);
  }
  return records;
}

/** The instance types of a CSV file, for the simulated EC2 to sell. Columns that it does not know are ignored. */
export function readCatalog(file: string): Catalog {
  function refuse(cause: string): never {
    throw new UsageError(`--catalog: ${file} ${cause}`);
  }
  let bytes: Buffer;
  try {
    bytes = readUpTo(file, MAX_BYTES);
  } catch (error) {
    throw new UsageError(`--catalog: ${file}: ${whyUnreadable(error)}`);
  }
  if (bytes.length > MAX_BYTES) refuse(`is past the limit of ${MAX_BYTES / 2 ** 20} MiB`);

  const catalog = new Map<string, InstanceType>();
  for (const { line, cells } of recordsOf(decode(bytes), refuse)) {
    const { data, error } = row.safeParse(cells);
    if (!data) {
      const { path: [column] = [], message } = error.issues[0] ?? {};
      const cell = cells[String(column)];
      refuse(
        `line ${line}: ${String(column)} ${message}${cell ? `, and is ${JSON.stringify(cell.slice(0, 40))}` : ""}`,
      );
    }
    if (catalog.has(data.type)) refuse(`line ${line}: ${data.type} is listed twice`);
    catalog.set(data.type, typeOf(data));
  }
  return catalog.size > 0 ? catalog : refuse("lists no instance type");
}
