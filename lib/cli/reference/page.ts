import * as z from "zod";
import { DURATION_PATTERN } from "../../api/duration.ts";
import { AMOUNT_PATTERN } from "../../api/machine-pool.ts";
import { configSchema } from "../../config/schema.ts";
import { providerSpec } from "../../drivers/aws/spec.ts";
import { isJsonObject } from "../../kube/merge-patch.ts";
import { definitions, KINDS, type SchemaNode, schemaNode } from "../resources/schemas.ts";

const INTRODUCTION = `# Reference

Every field of the resources in \`drover.io/v1\`, of the AWS \`providerSpec\` and of \`drover.yaml\`. \`npm run schema\` writes
this page from the schemas that Drover runs on. \`[]\` is an item of a list, and a duration is written as \`90s\` or \`20m\`.`;

/** Fewer fields than this are repeated, and more are referred to. */
const SHARED_FROM = 3;

const formsOf = (node: SchemaNode): SchemaNode[] => (node.anyOf ?? node.oneOf)?.flatMap(formsOf) ?? [node];
const code = (value: unknown): string => `\`${typeof value === "string" ? value : JSON.stringify(value)}\``;
const cell = (text: string): string =>
  text
    .replace(/(?<!`)<<\w+>>/g, "`$&`")
    .replaceAll("|", "\\|")
    .replace(/(?<![`\w])\*/g, "\\*");

function typeOf(node: SchemaNode): string {
  if (node["x-kubernetes-int-or-string"]) return "integer or percentage";
  if (node.pattern === AMOUNT_PATTERN.source) return "number or quantity";
  const names = formsOf(node).flatMap((form) => {
    const values = form.const === undefined ? form.enum : [form.const];
    if (values) return values.map(code);
    if (form.items) return `list of ${typeOf(form.items)}`;
    if (form.format === "date-time") return "time";
    if (form.pattern === DURATION_PATTERN.source) return "duration";
    return form.type === "object" && !form.properties ? "map" : (form.type ?? "any");
  });
  return [...new Set(names)].join(" or ");
}

interface Child {
  step: string;
  node: SchemaNode;
  isRequired: boolean;
}

/** The fields below a node. Those of a union's forms are listed together. */
function childrenOf(parent: SchemaNode): Child[] {
  const forms = formsOf(parent);
  const objects = forms.filter(({ properties }) => properties);
  const keys = [...new Set(objects.flatMap(({ properties = {} }) => Object.keys(properties)))];
  const own = keys.map((key) => {
    const [first = {}, ...others] = objects.flatMap(({ properties }) => properties?.[key] ?? []);
    const node = others.length > 0 ? { description: first.description, anyOf: [first, ...others] } : first;
    return { step: `.${key}`, node, isRequired: objects.every(({ required }) => required?.includes(key)) };
  });
  const ofItems = forms.flatMap(({ items }) => (items ? childrenOf(items) : []));
  return [...own, ...ofItems.map((child) => ({ ...child, step: `[]${child.step}` }))];
}

/** `seen` has, for each group of fields that the page has listed, where it did. */
function rowsOf(parent: SchemaNode, path: string, section: string, seen: Map<string, string>): string[] {
  return childrenOf(parent).flatMap(({ step, node, isRequired }) => {
    const field = (path + step).replace(/^\./, "");
    if (["apiVersion", "kind", "metadata"].includes(field)) return [];
    const children = childrenOf(node);
    const shape = JSON.stringify(children);
    const earlier = children.length >= SHARED_FROM ? seen.get(shape) : undefined;
    if (!seen.has(shape)) seen.set(shape, `${code(field)} of ${section}`);

    const rules = [node, node.items ?? {}].flatMap((each) => each["x-kubernetes-validations"] ?? []);
    const description = [
      node.description ?? "",
      ...new Set(
        rules.filter(() => typeOf(node) !== "integer or percentage").map(({ message }) => `Rule: ${message}.`),
      ),
      ...(earlier ? [`Its fields are those of ${earlier}.`] : []),
    ].join(" ");
    const hasDefault = node.default !== undefined && !isJsonObject(node.default);
    const fallback = hasDefault ? code(node.default) : isRequired ? "required" : "";
    const row = `| ${code(field)} | ${typeOf(node)} | ${fallback} | ${cell(description)} |`;
    return earlier ? [row] : [row, ...rowsOf(node, field, section, seen)];
  });
}

const fromZod = (schema: z.ZodType): SchemaNode =>
  schemaNode.parse(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }));

export function referencePage(): string {
  const sections = [
    ...KINDS.map(({ kind }) => {
      const { schema = {}, shortNames = [] } = definitions().get(kind) ?? {};
      return { title: kind, about: `${schema.description} Short name: ${shortNames.map(code).join(", ")}.`, schema };
    }),
    {
      title: "AWS providerSpec",
      about: "A class's `spec.providerSpec` for the provider `aws`. [AWS](aws.md) has examples.",
      schema: fromZod(providerSpec),
    },
    {
      title: "drover.yaml",
      about: "The installation and its clusters. [Configuration](configuration.md) has examples.",
      schema: fromZod(configSchema),
    },
  ];
  const seen = new Map<string, string>();
  const contents = sections.map(
    ({ title }) => `[${title}](#${title.toLowerCase().replace(" ", "-").replace(".", "")})`,
  );
  const tables = sections.map(({ title, about, schema }) =>
    [
      `## ${title}`,
      "",
      about,
      "",
      "| Field | Type | Default | Meaning |",
      "| --- | --- | --- | --- |",
      ...rowsOf(schema, "", title, seen),
    ].join("\n"),
  );
  return `${[INTRODUCTION, contents.join(" · "), ...tables].join("\n\n")}\n`;
}
