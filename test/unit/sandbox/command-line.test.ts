import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { loopbackUrl } from "../../../sandbox/command/arguments.ts";
import { claimFolder, sendOrder } from "../../../sandbox/live/control.ts";
import { drover } from "../../cluster/support/processes.ts";

const dir = mkdtempSync(join(tmpdir(), "drover-test-"));
afterAll(() => rmSync(dir, { recursive: true }));

function file(name, content) {
  writeFileSync(join(dir, name), content);
  return join(dir, name);
}

describe("a mistake on the command line", () => {
  it.concurrent.each([
    [["state"], /no sandbox is running in .*drover sandbox up/],
    [["interrupt"], /missing required argument 'machine'/],
    [["interrupt", "m", "--deadline-seconds", "121"], /--deadline-seconds.*from 0 to 120/],
    [["fault", "lose-event", "on"], /Allowed choices are lose-events, /],
    [["up", "--clusters", "a,a"], /names a twice/],
    [["up", "--clusters", "a,../b"], /"..\/b" is no cluster name/],
    [["up", "--sweep-seconds", "0"], /--sweep-seconds.*whole number from 1/],
    [["up", "--boot-seconds", "soon"], /--boot-seconds.*number from 0/],
    [["up", "--loops", "*,-mashine"], /--loops: .*mashine/],
    [["up", "--catalog", join(dir, "absent.csv")], /--catalog: .*absent\.csv: there is no such file/],
    [["emit", join(dir, "absent.json")], /cannot read .*absent\.json/],
    [["emit", file("broken.json", "{")], /broken\.json is not JSON/],
    [["emit", file("large.json", " ".repeat(300_000))], /larger than an event may be/],
  ])("gives one message and exit code 2: sandbox %j", async (args, message) => {
    const { code, stdout, stderr } = await drover("sandbox", ...args, "--dir", mkdtempSync(join(dir, "sandbox-")));
    expect(stderr).toMatch(message);
    expect({ code, stdout, lines: stderr.trim().split("\n").length }).toEqual({ code: 2, stdout: "", lines: 1 });
  });

  it("overwrites nothing that a sandbox did not make", async () => {
    mkdirSync(join(dir, "sandbox-data"));
    const mine = file("sandbox-data/mine", "mine");
    expect(await drover("sandbox", "up", "--dir", dir)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is not a sandbox's"),
    });
    expect(await drover("sandbox", "up", "--dir", mine)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("cannot hold a sandbox"),
    });
    expect(readFileSync(mine, "utf8")).toBe("mine");
  });
});

describe("--help", () => {
  it("lists the commands, and each one's flags", async () => {
    expect(await drover("--help")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/manifests.*validate.*sandbox/s),
    });
    expect(await drover("sandbox", "hang", "--help")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/--cluster.*--dir/s),
    });
  });
});

describe("a sandbox's folder", () => {
  it("goes to one of several that claim it at once, however long its path is", async () => {
    const deep = join(dir, "d".repeat(200));
    const claims = await Promise.allSettled([0, 1, 2].map((index) => claimFolder(deep, async () => index)));

    const winner = await sendOrder(deep, { action: "state" });
    expect(claims.map(({ status }) => status === "fulfilled")).toEqual([0, 1, 2].map((index) => index === winner));

    await claims[winner].value();
    await expect(sendOrder(deep, { action: "state" })).rejects.toThrow(/no sandbox is running/);
  });
});

describe("--aws-endpoint", () => {
  it("takes only a plain http URL on loopback", () => {
    expect(["http://localhost:5000/", "http://127.0.0.1:1", "http://[::1]:1"].map(loopbackUrl)).toEqual([
      "http://localhost:5000",
      "http://127.0.0.1:1",
      "http://[::1]:1",
    ]);
    for (const url of ["http://moto.invalid", "http://127.0.0.1.invalid"])
      expect(() => loopbackUrl(url)).toThrow(/loopback/);
    for (const url of ["localhost:5000", "http://localhost/path"]) expect(() => loopbackUrl(url)).toThrow(/http URL/);
  });
});
