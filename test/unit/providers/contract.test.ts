import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import * as exported from "kube-drover/driver";
import { expect, it } from "vitest";

it("the guide's table gives every error code the reaction that it gets", () => {
  const [, table] = /^\| Code +\| Reaction +\|\n(.+?)\n\n/ms.exec(readFileSync("docs/providers.md", "utf8"));
  const documented = table.split("\n").flatMap((row) => {
    const words = row.match(/(?<=`)\w+(?=`)/g) ?? [];
    return words.slice(0, -1).map((code) => [code, words.at(-1)]);
  });
  expect(documented.sort()).toEqual(Object.entries(exported.REACTIONS).sort());
});

it("the AWS driver runs nothing of Drover's that another provider cannot import", async () => {
  const folder = "lib/drivers/aws";
  // The events folder is the function aws-events, which is no driver.
  const files = readdirSync(folder, { recursive: true }).filter((file) => /^(?!events\/).*\.ts$/.test(file));
  const taken = files.flatMap((file) =>
    [...readFileSync(join(folder, file), "utf8").matchAll(/^import \{([^}]+)\} from "(\.[^"]+)"/gm)]
      .filter(([, , from]) => relative(folder, join(folder, file, "..", from)).startsWith(".."))
      .flatMap(([, names]) => names.split(",").map((name) => name.trim().split(" as ")[0]))
      .filter((name) => name && !name.startsWith("type ")),
  );
  expect(taken).toContain("DriverError");
  expect(
    taken.filter((name) => !(name in exported)),
    "export these from lib/exports/driver.ts",
  ).toEqual([]);
});
