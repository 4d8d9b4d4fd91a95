import { type Command, Option } from "commander";

/** Exits 2 if any file has a problem. Every file is checked, whatever the others hold. */
export function addValidateCommand(program: Command): void {
  program
    .command("validate")
    .description("Check drover.yaml as `cdk synth` would, with no AWS account")
    .argument("<file...>", "the files to check")
    .addOption(new Option("-o, --output <format>", "how to print the result").choices(["text", "json"]).default("text"))
    .action(async (files: string[], { output }: { output: string }) => {
      const { readConfig } = await import("../config/file.ts");
      const { ConfigError, fieldOf, formatProblem } = await import("../config/problems.ts");

      const results = files.map((file) => {
        try {
          return { file, clusters: readConfig(file).clusters.length, problems: [] };
        } catch (error) {
          if (!(error instanceof ConfigError)) throw error;
          return { file, problems: error.problems };
        }
      });
      const problems = results.flatMap((result) => result.problems);
      if (problems.length > 0) process.exitCode = 2;

      if (output === "json") {
        const listed = problems.map(({ file, line, column, path, message, remedy }) => {
          return { file, line, column, field: fieldOf(path), message, remedy };
        });
        console.log(JSON.stringify({ valid: problems.length === 0, files, problems: listed }, null, 2));
        return;
      }
      for (const { file, clusters, problems } of results) {
        if (problems.length > 0) console.error(problems.map(formatProblem).join("\n"));
        else console.log(`${file}: valid, ${clusters} ${clusters === 1 ? "cluster" : "clusters"}`);
      }
    });
}
