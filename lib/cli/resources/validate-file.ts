import { isSeq } from "yaml";
import * as z from "zod";
import { MachineClasses } from "../../api/machine-class.ts";
import { MachinePools } from "../../api/machine-pool.ts";
import { MAX_CONFIG_VALUES, parseConfig, requireConfigSize } from "../../config/file.ts";
import { ConfigError, type Problem } from "../../config/problems.ts";
import { isResource, readDocuments, refuse } from "../../config/yaml.ts";
import { counted } from "../output.ts";
import { checkResource } from "./check.ts";
import { nameOfFile, objectsIn, readText, type Written } from "./read.ts";

export interface Verdict {
  file: string;
  problems: Problem[];
  /** What may not do what was meant, or would be a problem with resources that were not given. */
  warnings: Problem[];
  /** What a valid file holds. */
  summary: string;
}

/** What one resource says that matters to another, which may be in another file. */
interface Relations {
  kind: string;
  name?: string;
  namespace?: string;
  mixed: Problem[];
  typeless: Problem[];
  classRefs: string[];
}

type Checked = Verdict & { resources: Relations[] };

/** A class that mixes architectures is refused where the files show machines made of it, and is warned of otherwise. */
export async function validateFiles(paths: string[]): Promise<Verdict[]> {
  const files: Checked[] = [];
  for (const path of paths) files.push(await checkFile(path));
  const all = files.flatMap(({ resources }) => resources);
  const usersOf = (holder: Relations): Relations[] => {
    const { kind, name = "", namespace } = holder;
    if (kind !== MachineClasses.kind) return [holder];
    return all.filter(
      (each) => each.classRefs.includes(name) && (each.namespace ?? namespace) === (namespace ?? each.namespace),
    );
  };

  return files.map(({ file, summary, problems, warnings, resources }) => {
    for (const resource of resources.filter(({ mixed }) => mixed.length > 0)) {
      const [user] = usersOf(resource);
      const use = user
        ? `the ${user.kind} ${user.name ?? "here"} cannot use it`
        : "no deployment, set or Machine can use it";
      const found = resource.mixed.map((problem) => ({ ...problem, message: `${problem.message}, so ${use}` }));
      (user ? problems : warnings).push(...found);
    }
    for (const resource of resources.filter(({ typeless }) => typeless.length > 0)) {
      const user = usersOf(resource).find(({ kind }) => kind !== MachinePools.kind);
      const use = `the ${user?.kind} ${user?.name ?? "here"} cannot use the class`;
      if (user) problems.push(...resource.typeless.map((each) => ({ ...each, message: `${each.message}, so ${use}` })));
    }
    return { file, summary, warnings, problems: problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)) };
  });
}

/** A file is drover.yaml unless it looks like resources. */
async function checkFile(path: string): Promise<Checked> {
  const file = nameOfFile(path);
  try {
    const text = await readText(path);
    const documents = readDocuments(text, file, text.includes("apiVersion") ? undefined : MAX_CONFIG_VALUES);
    if (documents.length === 0)
      throw refuse(file, "is empty", "give drover.yaml or Drover's resources", { line: 1, column: 1 });
    if (documents.some((each) => isResource(each) || isSeq(each.document.contents))) {
      return { file, ...checkAll(objectsIn(documents, file).filter(({ isList }) => !isList)) };
    }
    requireConfigSize(file, Buffer.byteLength(text));
    const summary = counted(parseConfig(text, file).clusters.length, "cluster");
    return { file, problems: [], warnings: [], summary, resources: [] };
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { file, problems: error.problems, warnings: [], summary: "", resources: [] };
  }
}

const named = z.object({ name: z.string().optional(), namespace: z.string().optional() });

function checkAll(objects: Written[]): Omit<Checked, "file"> {
  const lines = new Map<string, number | undefined>();
  const checked = objects.flatMap((written) => {
    const findings = checkResource(written);
    if (!findings) return [];
    const problems = [...findings.refused, ...findings.stalling];
    const { name, namespace } = named.safeParse(written.object.metadata).data ?? {};
    const key = `${written.kind} ${namespace} ${name}`;
    if (name !== undefined && lines.has(key)) {
      problems.push({
        path: ["metadata", "name"],
        message: `the ${written.kind} on line ${lines.get(key)} has this name too`,
        remedy: "rename one, or it overwrites the other",
      });
    }
    lines.set(key, written.locate([]).line);
    const located = (problem: Problem): Problem => ({ ...problem, ...written.locate(problem.path) });
    const { kind } = written;
    const [warnings, mixed] = [findings.warnings.map(located), findings.mixed.map(located)];
    const typeless = findings.typeless.map(located);
    return [{ ...findings, kind, name, namespace, problems: problems.map(located), warnings, mixed, typeless }];
  });

  const others = objects.length - checked.length;
  const unchecked = [...new Set(checked.flatMap((each) => each.unchecked))];
  const summary = [
    counted(checked.length, "resource"),
    ...(others > 0 ? [`skipped ${others} that ${others === 1 ? "is" : "are"} not Drover's`] : []),
    ...(unchecked.length > 0 ? [`the providerSpec of ${unchecked.join(", ")} is left to its driver`] : []),
  ].join("; ");
  const warnings = checked.flatMap((each) => each.warnings);
  return { summary, problems: checked.flatMap(({ problems }) => problems), warnings, resources: checked };
}
