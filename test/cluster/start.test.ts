import { execSync } from "node:child_process";
import { rm } from "node:fs/promises";
import { describe, expect, it } from "vitest";
import { eventually, tools } from "./support/index.ts";
import { descendantsOf, startScript, survivorsOf } from "./support/processes.ts";
import { temporaryFolder } from "./support/sandbox.ts";

function expectTold(stdout) {
  const [, declared, served, warned] = stdout.split(/^\d\. /m);
  expect(declared).toMatch(/\d s {2}MachinePool spot is Ready/);
  expect(declared).not.toContain("EC2 launches");
  expect(served).toMatch(/is pending[\s\S]*is chosen for \d pods?, at \$0\.\d+ an hour[\s\S]*Node \S+ is Ready/);
  expect(served.match(/Pod \S+ runs on/g)).toHaveLength(4);
  for (const news of ["EC2 launches", "is cordoned", "is evicted", "runs on", "has terminated", "is gone"]) {
    expect(warned).toContain(news);
  }
  expect(warned.indexOf("EC2 launches")).toBeLessThan(warned.indexOf("has terminated"));
}

describe("npm start", () => {
  it.skipIf(!tools)("tells the story, and with --stay prints a kubectl line that works", async () => {
    const dir = await temporaryFolder();
    const start = startScript("start.js", ["--stay", "--dir", dir], process.env, "node");
    try {
      const line = await eventually(() => {
        expect(start.output.stdout, start.output.stderr).toContain("sandbox state");
        return /^ {2}(.*kubectl.*)$/m.exec(start.output.stdout.split("stays up")[1])[1];
      }, 170_000);
      expectTold(start.output.stdout);
      const bought = start.output.stdout.match(/ is chosen for /g);
      expect(execSync(line, { encoding: "utf8", env: { HOME: dir } }).match(/ Running /g)).toHaveLength(bought.length);
    } finally {
      const started = descendantsOf(start.child.pid);
      start.child.kill("SIGINT");
      expect((await start.ended).code).toBe(0);
      await eventually(() => expect(survivorsOf(started)).toEqual([]));
      await rm(dir, { recursive: true });
    }
  });

  it("tells it in memory where there are no tools, says so, and exits with 0", async () => {
    const empty = await temporaryFolder();
    const { code, stdout, stderr } = await startScript("start.js", [], { PATH: empty, DROVER_CACHE_DIR: empty }).ended;
    await rm(empty, { recursive: true });

    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(stdout).toMatch(/Put micromamba .* on PATH[\s\S]*in-memory API server/);
    expectTold(stdout);
  });
});
