import { parse as parseToml } from "smol-toml";
import { parseAllDocuments } from "yaml";
import * as z from "zod";

const taint = z.object({ key: z.string(), value: z.string().optional(), effect: z.string() });
export type Taint = z.infer<typeof taint>;

export interface KubeletSettings {
  labels: Record<string, string>;
  taints: Taint[];
  cloudProvider?: string;
  /** It is for AL2023 or Bottlerocket, which keep some of the host for the system. */
  isEks?: boolean;
  maxPods?: number;
  stripesDisks?: boolean;
}

/** What user data of any of the bootstrap types tells the kubelet to register with. What cannot be read says nothing. */
export function kubeletSettingsOf(userData: string): KubeletSettings {
  return merge(partsOf(userData.replaceAll("\r\n", "\n")).map(settingsOfPart));
}

/** The later one wins. */
function merge(all: Partial<KubeletSettings>[]): KubeletSettings {
  const taints = all.flatMap((settings) => settings.taints ?? []);
  return {
    labels: Object.fromEntries(all.flatMap((settings) => Object.entries(settings.labels ?? {}))),
    taints: [...new Map(taints.map((each) => [`${each.key}:${each.effect}`, each])).values()],
    cloudProvider: all.findLast(({ cloudProvider }) => cloudProvider !== undefined)?.cloudProvider,
    isEks: all.some(({ isEks }) => isEks),
    maxPods: all.findLast(({ maxPods }) => maxPods)?.maxPods,
    stripesDisks: all.some(({ stripesDisks }) => stripesDisks),
  };
}

function partsOf(text: string): string[] {
  const [headers = "", ...rest] = text.split("\n\n");
  if (!/^(content-|mime-version)/i.test(headers)) return [text];
  const body = rest.join("\n\n");
  const boundary = /boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(headers);
  if (boundary) {
    const parts = body.split(`--${boundary[1] ?? boundary[2]}`).slice(1, -1);
    return parts.flatMap((part) => partsOf(part.trimStart()));
  }
  return [/^content-transfer-encoding: *base64/im.test(headers) ? Buffer.from(body, "base64").toString() : body];
}

function settingsOfPart(text: string): Partial<KubeletSettings> {
  return fromBottlerocket(text) ?? merge([fromFlags(text), ...yamlDocumentsIn(text).map(fromDocument)]);
}

const bottlerocket = z.object({
  settings: z.object({
    kubernetes: z.object({
      "authentication-mode": z.string().optional(),
      "cloud-provider": z.string().optional(),
      "max-pods": z.number().optional(),
      "node-labels": z.record(z.string(), z.string()).default({}),
      "node-taints": z.record(z.string(), z.union([z.string(), z.array(z.string())])).default({}),
    }),
  }),
});

function fromBottlerocket(text: string): KubeletSettings | undefined {
  if (!text.includes("settings")) return undefined;
  try {
    const { kubernetes } = bottlerocket.parse(parseToml(text)).settings;
    const taints = Object.entries(kubernetes["node-taints"]).flatMap(([key, values]) =>
      [values].flat().map((value) => parseTaint(`${key}=${value}`)),
    );
    // Bottlerocket's default is always `external`, but on EKS the taint is lifted at once.
    const byDefault = kubernetes["authentication-mode"] === "tls" ? "external" : undefined;
    return {
      labels: kubernetes["node-labels"],
      taints,
      cloudProvider: kubernetes["cloud-provider"] ?? byDefault,
      isEks: true,
      maxPods: kubernetes["max-pods"],
      stripesDisks: /"ephemeral-storage",\s*"bind"/.test(text),
    };
  } catch {
    return undefined;
  }
}

/** The kubelet's own flags, in a `NodeConfig` or a script. */
function fromFlags(text: string): KubeletSettings {
  const valuesOf = (flag: string): string[] =>
    [...text.matchAll(new RegExp(`--${flag}[= ]["']?([-\\w./=:,]+)`, "g"))].flatMap((match) => items(match[1]));
  return {
    labels: parseLabels(valuesOf("node-labels")),
    taints: valuesOf("register-with-taints").map(parseTaint),
    maxPods: Number(valuesOf("max-pods").at(-1)) || undefined,
    cloudProvider: [...text.matchAll(/--cloud-provider[= ]["']?(\w*)/g)].at(-1)?.[1],
  };
}

const kubeletConfig = z.object({ registerWithTaints: z.array(taint).optional(), maxPods: z.number().optional() });

const document = z.object({
  kind: z.string().optional(),
  spec: z
    .object({
      kubelet: z.object({ config: kubeletConfig.optional() }).optional(),
      instance: z.object({ localStorage: z.object({ strategy: z.string() }).optional() }).optional(),
    })
    .optional(),
  nodeRegistration: z
    .object({
      taints: z.array(taint).optional(),
      kubeletExtraArgs: z.array(z.object({ name: z.string(), value: z.string() })).optional(),
    })
    .optional(),
  write_files: z.array(z.object({ content: z.string().default(""), encoding: z.string().optional() })).optional(),
});

/** A `NodeConfig`, kubeadm's `JoinConfiguration`, or a cloud-config that writes one. */
function fromDocument(value: unknown): KubeletSettings {
  const { kind, spec, nodeRegistration, write_files = [] } = document.safeParse(value).data ?? {};
  const flags = (nodeRegistration?.kubeletExtraArgs ?? []).map((flag) => `--${flag.name}=${flag.value}`);
  return merge([
    { taints: spec?.kubelet?.config?.registerWithTaints, maxPods: spec?.kubelet?.config?.maxPods },
    { isEks: kind === "NodeConfig", stripesDisks: spec?.instance?.localStorage?.strategy === "RAID0" },
    { taints: nodeRegistration?.taints },
    fromFlags(flags.join(" ")),
    ...write_files.map(({ content, encoding }) =>
      settingsOfPart(/^b(ase)?64$/.test(encoding ?? "") ? Buffer.from(content, "base64").toString() : content),
    ),
  ]);
}

/** The text's own documents, or in a script those of its here-documents. */
function yamlDocumentsIn(text: string): unknown[] {
  const hereDocuments = [...text.matchAll(/<<-?\s*["']?(\w+)["']?[^\n]*\n([\s\S]*?)\n\1$/gm)];
  const sources = text.startsWith("#!") ? hereDocuments.map((match) => match[2] ?? "") : [text];
  return sources
    .flatMap((source) => [...parseAllDocuments(source, { logLevel: "silent" })])
    .flatMap((parsed) => {
      try {
        return parsed.errors.length === 0 ? [parsed.toJS()] : [];
      } catch {
        return [];
      }
    });
}

const items = (list = ""): string[] => list.split(",").filter((item) => item !== "");

function parseLabels(pairs: string[]): Record<string, string> {
  return Object.fromEntries(pairs.map((pair) => [pair.split("=")[0], pair.split("=")[1] ?? ""]));
}

/** `key=value:Effect`, where the value may be left out. */
function parseTaint(text: string): Taint {
  const [pair = "", effect = "NoSchedule"] = text.split(":");
  const [key = "", value] = pair.split("=");
  return value ? { key, value, effect } : { key, effect };
}
