import { isSeq } from "yaml";
import * as z from "zod";
import { parseConfig, requireConfigSize } from "../../config/file.ts";
import { ConfigError, type Problem } from "../../config/problems.ts";
import { isResource, readDocuments, refuse } from "../../config/yaml.ts";
import { counted } from "../output.ts";
import { checkResource } from "./check.ts";
import { nameOfFile, objectsIn, readText, type Written } from "./read.ts";

export interface Verdict {
  file: string;
  problems: Problem[];
  /** What a valid file holds. */
  summary: string;
}

/** A file is drover.yaml unless it looks like resources. */
export async function validateFile(path: string): Promise<Verdict> {
  const file = nameOfFile(path);
  try {
    const text = await readText(path);
    // Before parsing, which takes seconds for a large file.
    if (!text.includes("apiVersion")) requireConfigSize(file, Buffer.byteLength(text));
    const documents = readDocuments(text, file);
    if (documents.length === 0)
      throw refuse(file, "is empty", "give drover.yaml or Drover's resources", { line: 1, column: 1 });
    if (documents.some((each) => isResource(each) || isSeq(each.document.contents))) {
      return { file, ...checkAll(objectsIn(documents, file)) };
    }
    requireConfigSize(file, Buffer.byteLength(text));
    return { file, problems: [], summary: counted(parseConfig(text, file).clusters.length, "cluster") };
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return { file, problems: error.problems, summary: "" };
  }
}

const named = z.object({ name: z.string(), namespace: z.string().optional() });

function checkAll(objects: Written[]): Omit<Verdict, "file"> {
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
    return [{ ...findings, problems: problems.map((problem) => ({ ...problem, ...written.locate(problem.path) })) }];
  });

  const others = objects.length - checked.length;
  const unchecked = [...new Set(checked.flatMap((each) => each.unchecked))];
  const summary = [
    counted(checked.length, "resource"),
    ...(others > 0 ? [`skipped ${others} that ${others === 1 ? "is" : "are"} not Drover's`] : []),
    ...(unchecked.length > 0 ? [`the providerSpec of ${unchecked.join(", ")} is left to its driver`] : []),
  ].join("; ");
  return {
    summary,
    problems: checked.flatMap(({ problems }) => problems).sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
  };
}
