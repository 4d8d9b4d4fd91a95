import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { exitCodeIn, wrap } from "../../../lib/drivers/aws/commands/wrapper.ts";
import { unwrap } from "../../../sandbox/aws/commands/hosts.ts";

const AWAIT_GO = "until [ -e go ]; do sleep 0.02; done";

/** A host in a folder, where the wrapper runs as SSM's agent runs it: from a file, in a process group of its own. */
function hostWith(shell) {
  const dir = mkdtempSync(join(tmpdir(), "drover host "));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  let count = 0;
  function start(script, { key = "one", variables = {}, timeoutSeconds = 20 } = {}) {
    const file = join(dir, `command-${++count}`);
    writeFileSync(file, wrap({ key, script, variables, timeoutSeconds }));
    const env = { PATH: process.env.PATH, DROVER_STATE_DIR: join(dir, "state") };
    const child = spawn(shell, [file], { cwd: dir, env, detached: true });
    const streams = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (streams[name] += text));
    const ended = new Promise((resolve) => {
      child.on("close", (status) => resolve({ status, code: exitCodeIn(streams.stderr), output: streams.stdout }));
    });
    return Object.assign(ended, { kill: () => process.kill(-child.pid, "SIGKILL") });
  }
  const read = (name) => (existsSync(join(dir, name)) ? readFileSync(join(dir, name), "utf8") : undefined);
  const sees = (name) => expect.poll(() => read(name), { timeout: 15_000 }).toBeTruthy();
  return { dir, start, read, sees, go: () => writeFileSync(join(dir, "go"), "") };
}

describe.runIf(process.platform === "linux").each(["sh", "bash"])("the wrapper under %s", (shell) => {
  it("runs a script once, and gives twins and latecomers the same outcome", async () => {
    const host = hostWith(shell);
    const script = `echo ran >>runs; ${AWAIT_GO}; echo out; echo err >&2; exit 3`;
    const twins = [host.start(script), host.start(script), host.start(script)];
    await host.sees("runs");
    host.go();

    const outcomes = [...(await Promise.all(twins)), await host.start(script)];
    expect(outcomes).toEqual(Array(4).fill({ status: 3, code: 3, output: "out\nerr\n" }));
    expect(host.read("runs")).toBe("ran\n");
  });

  it("passes variables as data", async () => {
    const host = hostWith(shell);
    const text = `'"; touch x; $(touch x) \`touch x\` {{ssm:/a}} * \\n é=.\n\n`;
    const command = { key: "one", variables: { A: text, run: "", key: "-n" }, timeoutSeconds: 20 };
    const script = 'printf "%s|" "$A" "$run" "$key" "$HOME" "{{x}}"';

    expect((await host.start(script, command)).output).toBe(`${text}||-n|/root|{{x}}|`);
    expect(host.read("x")).toBeUndefined();
    expect(wrap({ ...command, script })).not.toContain("{{");
    expect(unwrap(wrap({ ...command, script }))).toMatchObject({ ...command, script });
  });

  it("lets the script finish when the agent kills the wrapper, and holds back its next run meanwhile", async () => {
    const host = hostWith(shell);
    const script = `echo "start $N" >>runs; ${AWAIT_GO}; echo "end $N" >>runs`;
    const first = host.start(script, { variables: { N: "1" } });
    await host.sees("runs");
    first.kill();
    expect((await first).code).toBeUndefined();
    const second = host.start(script, { key: "two", variables: { N: "2" } });
    expect((await host.start("true", { key: "other" })).code).toBe(0);
    host.go();

    expect([(await host.start(script)).code, (await second).code]).toEqual([0, 0]);
    expect(host.read("runs")).toBe("start 1\nend 1\nstart 2\nend 2\n");
  });
});

describe.runIf(process.platform === "linux")("the wrapper", () => {
  it("does not run again what a reboot cut short", async () => {
    const host = hostWith("sh");
    const script = "echo ran >>runs; kill -KILL $(cut -d ' ' -f 4 /proc/$PPID/stat)";
    expect([(await host.start(script)).code, (await host.start(script)).code]).toEqual([125, 125]);
    expect(host.read("runs")).toBe("ran\n");
  });

  it("stops a script at its timeout", async () => {
    const outcome = await hostWith("sh").start("echo begun; sleep 60", { timeoutSeconds: 1 });
    expect(outcome).toMatchObject({ code: 124, output: expect.stringMatching(/^begun\n.*may take 1 seconds/s) });
  });

  it("does not wait for a daemon that the script leaves behind", async () => {
    const host = hostWith("sh");
    expect((await host.start(`(timeout 20 sh -c '${AWAIT_GO}'; echo over >daemon) &`)).code).toBe(0);
    expect(host.read("daemon")).toBeUndefined();
    host.go();
    await host.sees("daemon");
  });

  it("prints the end of a long output", async () => {
    const { output } = await hostWith("sh").start("seq 20000");
    expect([output.length, output.endsWith("\n20000\n")]).toEqual([16_000, true]);
  });

  it.each([168, 194])("keeps exit code %i from the agent, which would act on it", async (code) => {
    expect(await hostWith("sh").start(`exit ${code}`)).toMatchObject({ status: 1, code });
  });

  it("obeys the first line of a script that was saved with a BOM and CRLF", async () => {
    const script = "\uFEFF#!/usr/bin/env bash\r\n[[ a == a ]] && echo bash\r\n";
    expect(await hostWith("sh").start(script)).toMatchObject({ code: 0, output: "bash\n" });
  });

  it("forgets runs after a month, and nothing else", async () => {
    const { dir, start } = hostWith("sh");
    const folders = ["run-old", "other"].map((name) => join(dir, "state", name));
    for (const folder of folders) mkdirSync(folder, { recursive: true });
    for (const folder of folders) utimesSync(folder, 1, 1);
    await start("true");
    expect(folders.map(existsSync)).toEqual([false, true]);
  });
});
