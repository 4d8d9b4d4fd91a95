import { existsSync, readFileSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { conditionOf, instanceOf, isLive, isReady, machinesOf, nameOf, pool, settled } from "./support/fleet.ts";
import { eventually, startSandboxProcess, tools } from "./support/index.ts";
import { descendantsOf, drover, startScript, survivorsOf } from "./support/processes.ts";
import { temporaryFolder } from "./support/sandbox.ts";

describe.skipIf(!tools)("drover sandbox, with two clusters", () => {
  let sandbox;
  let a;
  let b;
  const instance = async (machine) => (await sandbox.state()).instances.find(({ id }) => id === instanceOf(machine));

  beforeAll(async () => {
    // The sweeps are too rare to help, so whatever is noticed here was noticed by an event.
    sandbox = await startSandboxProcess(["--clusters", "a,b", "--boot-seconds", "0", "--sweep-seconds", "600"]);
    ({ a, b } = sandbox.clusters);
  });
  afterAll(() => sandbox?.stop());

  it("starts empty, and says where everything is", async () => {
    expect(sandbox.announced).toEqual({
      kubectl: tools.kubectl,
      images: ["ami-00000000000000001", "ami-00000000000000002", "ami-00000000000000bad"],
      clusters: { a: { kubeconfig: expect.any(String) }, b: { kubeconfig: expect.any(String) } },
    });
    expect(await a.kubectl(["config", "view", "-o", "jsonpath={.contexts[0].context.namespace}"])).toBe("drover");
    expect(await a.list("drover,nodes")).toEqual([]);
    expect(JSON.parse(await sandbox.run("state"))).toEqual({
      instances: [],
      routes: [],
      loadBalancers: [],
      calls: expect.not.objectContaining({ CreateFleet: expect.anything() }),
      invocations: expect.objectContaining({ tick: 1, relay: 1 }),
      deadLetters: 0,
    });
  });

  it("is what a command with --sandbox sees: its AWS, its drover.yaml and its clusters", async () => {
    const [doctor, status] = await Promise.all(
      [["doctor"], ["status", "-A"]].map((args) => drover(...args, "-o", "json", "--sandbox", sandbox.dir)),
    );
    const { checks } = JSON.parse(doctor.stdout);
    expect(checks.filter(({ result }) => result !== "ok")).toEqual([]);
    expect(checks).toContainEqual(expect.objectContaining({ cluster: "b", name: "access entry" }));
    expect(status).toMatchObject({ code: 0, stdout: expect.stringMatching(/"a".*"b"/s) });
  });

  it("keeps its socket and its keys from other users", () => {
    const socket = readlinkSync(join(sandbox.dir, ".control-1"));
    for (const folder of [dirname(socket), dirname(sandbox.announced.clusters.a.kubeconfig)]) {
      expect(statSync(folder).mode & 0o077).toBe(0);
    }
  });

  it("brings each cluster's events only to its own machines", async () => {
    await Promise.all([a, b].map((cluster) => cluster.apply(...pool("twins", 2))));
    const [[warned, kept], [terminated, spared]] = await Promise.all([a, b].map((each) => settled(each, "twins", 2)));

    await sandbox.run("interrupt", nameOf(warned));
    const inA = await settled(a, "twins", 2, { without: [warned] });
    expect((await machinesOf(b, "twins")).map(({ status }) => status.interruption)).toEqual([undefined, undefined]);

    await sandbox.run("terminate", nameOf(terminated), "--cluster", "b");
    expect((await instance(terminated)).state).toBe("terminated");
    const inB = await settled(b, "twins", 2, { without: [terminated] });

    expect(inA.map(nameOf)).toContain(nameOf(kept));
    expect(inB.map(nameOf)).toContain(nameOf(spared));
    const { instances } = await sandbox.state();
    expect(instances).toHaveLength(6);
    for (const [name, machines] of Object.entries({ a: inA, b: inB })) {
      const live = instances.filter((each) => each.cluster === name && isLive(each));
      expect(live.map(({ id }) => id).sort()).toEqual(machines.map(instanceOf).sort());
    }
    expect(await instance(kept)).toEqual({
      id: instanceOf(kept),
      cluster: "a",
      state: "running",
      image: "ami-00000000000000001",
      type: expect.stringMatching(/^m(5|6i)\.large$/),
      zone: kept.spec.providerID.split("/")[3],
      capacityType: "Spot",
      launchedAt: expect.any(Number),
      tags: expect.objectContaining({ "drover.io/cluster": "a", "kubernetes.io/cluster/a": "owned" }),
    });
  });

  it("stops, retires, advises, hangs and emits", async () => {
    await a.apply(...pool("fates", 5));
    const [stopped, retired, advised, hung, warned] = await settled(a, "fates", 5);
    const file = join(sandbox.dir, "warning.json");
    const detail = { "instance-id": instanceOf(warned), "instance-action": "terminate" };
    const event = { source: "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", detail };
    writeFileSync(file, `\uFEFF${JSON.stringify(event, null, 2).replaceAll("\n", "\r\n")}`);

    await Promise.all([
      sandbox.run("stop", nameOf(stopped)),
      sandbox.run("retire", nameOf(retired)),
      sandbox.run("rebalance", nameOf(advised)),
      sandbox.run("emit", file),
    ]);
    expect(isLive(await instance(stopped))).toBe(false);
    await settled(a, "fates", 5, { without: [stopped, retired, warned] });
    expect((await a.get("machine", nameOf(advised))).status.interruption.kind).toBe("Rebalance");

    await sandbox.run("hang", `machine.drover.io/${nameOf(hung)}`);
    expect(isReady(await a.get("node", hung.status.nodeRef.name))).toBe(false);
    expect((await instance(hung)).state).toBe("running");
    await eventually(async () => expect((await a.get("machine", nameOf(hung))).status.phase).toBe("Unhealthy"));
  });

  it("halts an upgrade under fail-upgrades, and a corrected request resumes it on the same instances", async () => {
    const before = await machinesOf(b, "twins");
    await b.patch("machineclass", "twins", { spec: { upgrade: { maxAttempts: 1 } } });
    async function ask(request, status) {
      await b.kubectl([
        "annotate",
        "--overwrite",
        "machinedeployment/twins",
        `drover.io/in-place-upgrade-to=${request}`,
      ]);
      const path = `{.metadata.annotations.drover\\.io/in-place-upgrade-status}=${status}`;
      await b.kubectl(["wait", "--timeout=120s", `--for=jsonpath=${path}`, "machinedeployment/twins"]);
    }
    const versions = async () => (await b.list("nodes")).map(({ status }) => status.nodeInfo.kubeletVersion);

    await sandbox.run("fault", "fail-upgrades", "on");
    await ask("version=1.34.2", "failed");
    const [failed, ...others] = (await machinesOf(b, "twins")).filter(({ status }) => status.upgrade);
    expect([failed.status.upgrade.exitCode, others, await versions()]).toEqual([1, [], ["v1.34.1", "v1.34.1"]]);
    await eventually(async () =>
      expect(conditionOf(await b.get("machinedeployment", "twins"), "Stalled").message).toContain(nameOf(failed)),
    );

    await sandbox.run("fault", "fail-upgrades", "off");
    await ask("version=1.34.3", "done");
    expect(await versions()).toEqual(["v1.34.3", "v1.34.3"]);
    expect((await settled(b, "twins", 2)).map(instanceOf)).toEqual(before.map(instanceOf));
  });

  it("refuses mistakes with one message, and does nothing of an order that is partly wrong", async () => {
    const [machine] = await machinesOf(b, "twins");
    const notAnEvent = join(sandbox.dir, "list.json");
    writeFileSync(notAnEvent, '{"detail": []}');
    const mistakes = [
      [["up"], /a sandbox is already running in/],
      [["terminate", nameOf(machine), "nobody", "--cluster", "b"], /the cluster b has no Machine "nobody"/],
      [["stop", nameOf(machine), "--cluster", "c"], /no cluster "c". It has: a, b/],
      [["emit", notAnEvent], /source must be a string.*detail must be an object/],
    ];
    for (const [args, message] of mistakes) {
      const { code, stderr } = await drover("sandbox", ...args, "--dir", sandbox.dir);
      expect(stderr).toMatch(message);
      expect([code, stderr.trim().split("\n").length]).toEqual([2, 1]);
    }
    expect((await instance(machine)).state).toBe("running");
    expect(existsSync(join(sandbox.dir, "sandbox.json"))).toBe(true);
  });

  it("exits with 0 on SIGTERM, and leaves no process and no sandbox.json", async () => {
    const started = descendantsOf(sandbox.child.pid);
    expect(started.filter(({ command }) => command.includes("kube-apiserver"))).toHaveLength(2);

    sandbox.child.kill("SIGTERM");

    expect(await sandbox.ended).toMatchObject({ code: 0, stderr: "" });
    await eventually(() => expect(survivorsOf(started)).toEqual([]));
    expect(existsSync(join(sandbox.dir, "sandbox.json"))).toBe(false);
  });
});

describe.skipIf(!tools)("a sandbox that is cut short", () => {
  async function startUntilApiServerRuns(dir) {
    const up = startScript("drover.js", ["sandbox", "up", "--dir", dir]);
    const started = await eventually(() => {
      const now = descendantsOf(up.child.pid);
      expect(now.map(({ command }) => command).join("\n"), up.output.stderr).toMatch(/kube-apiserver/);
      return now;
    });
    return { ...up, started };
  }

  it("leaves no process after SIGKILL, and the next one takes its folder and obeys SIGINT while it starts", async () => {
    const dir = await temporaryFolder();
    writeFileSync(join(dir, "notes.txt"), "mine");
    const killed = await startUntilApiServerRuns(dir);
    killed.child.kill("SIGKILL");
    await eventually(() => expect(survivorsOf(killed.started)).toEqual([]));
    expect(await drover("sandbox", "state", "--dir", dir)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/no sandbox is running/),
    });

    const next = await startUntilApiServerRuns(dir);
    next.child.kill("SIGINT");

    expect(await next.ended).toMatchObject({ code: 0, stderr: "" });
    await eventually(() => expect(survivorsOf(next.started)).toEqual([]));
    expect(readFileSync(join(dir, "notes.txt"), "utf8")).toBe("mine");
    await rm(dir, { recursive: true });
  });
});
