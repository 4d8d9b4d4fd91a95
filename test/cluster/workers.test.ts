import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import {
  app,
  budget,
  conditionOf,
  example,
  hostOf,
  instanceOf,
  isLive,
  isReady,
  machinesOf,
  nameOf,
  podsOf,
  podsReady,
  pool,
  settled,
  withoutSurge,
} from "./support/fleet.ts";
import { eventually, startSandboxProcess, tools } from "./support/index.ts";
import { root } from "./support/processes.ts";
import { isTrouble } from "./support/sandbox.ts";
import { expectStory } from "./support/story.ts";

describe.skipIf(!tools)("workers on a real control plane", () => {
  let sandbox;
  let cluster;
  let earlier = 0;
  const launched = async () => (await sandbox.state()).instances.slice(earlier);

  beforeAll(async () => {
    sandbox = await startSandboxProcess(["--boot-seconds", "0.2", "--sweep-seconds", "2"]);
    cluster = sandbox.clusters.demo;
  });
  afterAll(() => sandbox?.stop());

  async function expectNothingLeft() {
    await eventually(async () => {
      const left = await cluster.list("machinedeployments,machinesets,machines,machinelaunches,nodes");
      expect(left.map((object) => `${object.kind}/${nameOf(object)}`)).toEqual([]);
      expect((await launched()).filter(({ state }) => state !== "terminated")).toEqual([]);
    });
  }

  afterEach(async () => {
    await cluster.kubectl(["delete", "poddisruptionbudgets,deployments", "--all", "-n", "default"]);
    await cluster.kubectl(["delete", "machinedeployments", "--all", "--wait=false"]);
    await expectNothingLeft();
    const state = await sandbox.state();
    earlier = state.instances.length;
    expect(state.deadLetters).toBe(0);
    expect(sandbox.log().filter(isTrouble)).toEqual([]);
  });

  async function withFaults(faults, work) {
    await Promise.all(faults.map((fault) => sandbox.run("fault", fault, "on")));
    try {
      await work();
    } finally {
      await Promise.all(faults.map((fault) => sandbox.run("fault", fault, "off")));
    }
  }

  it("turns the example into three nodes, and survives a spot interruption", async () => {
    await cluster.kubectl(["apply", "-f", example]);
    await expectStory(sandbox, cluster);
  });

  it("keeps its machines through the steps of docs/autoscaler.md, with either kind of apply", async () => {
    const page = await readFile(join(root, "docs/autoscaler.md"), "utf8");
    const [annotate, clientSide, serverSide] = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script);
    const cwd = await mkdtemp(join(tmpdir(), "drover-test-"));
    onTestFinished(() => rm(cwd, { recursive: true }));
    const env = {
      PATH: `${dirname(tools.kubectl)}:${process.env.PATH}`,
      HOME: cwd,
      KUBECONFIG: sandbox.announced.clusters.demo.kubeconfig,
    };
    const follow = (script) => promisify(execFile)("sh", ["-ec", script], { cwd, env });
    const manifest = await readFile(example, "utf8");

    for (const [flags, handOver] of [
      ["", clientSide],
      ["--server-side", serverSide],
    ]) {
      await writeFile(join(cwd, "workers.yaml"), manifest);
      await follow(`kubectl -n drover apply ${flags} -f workers.yaml`);
      const before = await settled(cluster, "workers", 3);
      await follow(annotate);
      await writeFile(join(cwd, "workers.yaml"), manifest.replace(/^ *replicas:.*\n/m, ""));
      await follow(handOver);
      expect((await cluster.get("machinedeployment", "workers")).spec.replicas).toBe(3);
      expect((await settled(cluster, "workers", 3)).map(nameOf)).toEqual(before.map(nameOf));
      await cluster.kubectl(["delete", "machinedeployment", "workers"]);
    }
  });

  it("clears a record of field managers that names only Drover, and server-side apply works either way", async () => {
    const [machineClass, deployment] = pool("managed", 1);
    await cluster.apply(machineClass, deployment);
    const [owned] = await settled(cluster, "managed", 1);
    const apply = (name, spec) =>
      cluster.kubectl(
        ["apply", "--server-side", "--field-manager=backup", "-f", "-"],
        JSON.stringify({ apiVersion: owned.apiVersion, kind: "Machine", metadata: { name }, spec }),
      );
    const read = (name) => cluster.get("machine", name, "--show-managed-fields");
    const lifecycleHooks = { preDrain: [{ name: "backup", owner: "backup" }] };
    const classRef = { name: "managed" };

    expect((await read(nameOf(owned))).metadata.managedFields).toBeUndefined();
    await apply(nameOf(owned), { lifecycleHooks });
    await apply("applied", { classRef, lifecycleHooks });
    await eventually(async () => expect((await read("applied")).spec.providerID).toBeDefined());

    for (const [name, rest] of [
      [nameOf(owned), {}],
      ["applied", { classRef }],
    ]) {
      expect((await read(name)).spec.lifecycleHooks).toEqual(lifecycleHooks);
      await apply(name, rest);
      expect((await read(name)).spec.lifecycleHooks?.preDrain ?? []).toEqual([]);
    }
    await cluster.kubectl(["delete", "machine/applied", "--wait=false"]);
  });

  it("creates machines and replaces a terminated one by sweeps alone", () =>
    withFaults(["lose-events"], async () => {
      const before = await sandbox.state();
      await cluster.apply(...pool("swept", 2));
      const [lost] = await settled(cluster, "swept", 2);

      await sandbox.run("terminate", nameOf(lost));

      await settled(cluster, "swept", 2, { without: [lost] });
      expect(await launched()).toHaveLength(3);
      expect((await sandbox.state()).invocations["aws-events"]).toBe(before.invocations["aws-events"]);
    }));

  it("launches no spare instance when replies are lost and reads lag", () =>
    withFaults(["lose-launch-replies", "describe-lag"], async () => {
      await cluster.apply(...pool("unsure", 3));
      const machines = await settled(cluster, "unsure", 3);

      // Terminated instances stay listed, so a spare one would show even if it had been collected.
      expect((await launched()).map(({ id }) => id).sort()).toEqual(machines.map(instanceOf).sort());
    }));

  it("names the field and the cause of each bad class, launches nothing, and recovers", async () => {
    const bad = {
      unknown: { pool: pool("unknown", 1, { instanceTyps: ["m5.large"] }), says: /providerSpec.*instanceTyps/ },
      subnet: {
        pool: pool("subnet", 1, { subnets: [{ type: "Filters", filters: [{ name: "tag:a", values: ["b"] }] }] }),
        says: /providerSpec\.subnets.*(no subnet|match)/i,
      },
      image: {
        pool: pool("image", 1, { image: "ami-0123456789abcdef0" }),
        says: /providerSpec\.image.*ami-0123456789abcdef0/,
      },
      large: { pool: pool("large", 1), says: /bootstrap\.userData.*16/ },
    };
    bad.large.pool[0].spec.bootstrap.userData = `#!/bin/sh\n# ${randomBytes(20_000).toString("hex")}\n`;
    await cluster.apply(...Object.values(bad).flatMap((each) => each.pool));

    for (const [name, { says }] of Object.entries(bad)) {
      await eventually(async () => {
        const machineClass = await cluster.get("machineclass", name);
        expect(conditionOf(machineClass, "Ready")).toMatchObject({
          status: "False",
          message: expect.stringMatching(says),
        });
        expect(conditionOf(machineClass, "Stalled")?.status).toBe("True");
        expect(conditionOf(await cluster.get("machinedeployment", name), "Stalled")?.status).toBe("True");
      });
    }
    expect(await launched()).toEqual([]);

    await cluster.apply(...Object.keys(bad).flatMap((name) => pool(name, 1)));

    for (const name of Object.keys(bad)) await settled(cluster, name, 1);
    expect(await launched()).toHaveLength(4);
  });

  it("rolls onto a new image without breaking a PodDisruptionBudget", async () => {
    await cluster.apply(...pool("rolled", 2));
    const old = await settled(cluster, "rolled", 2);
    await cluster.apply(withoutSurge(app("rolled", 4)), budget("rolled", 4));
    const pods = await podsReady(cluster, "rolled", 4);
    const image = sandbox.announced.images[1];

    await cluster.patch("machineclass", "rolled", { spec: { providerSpec: { image } } });

    await eventually(async () => {
      const messages = (await machinesOf(cluster, "rolled")).flatMap(({ status }) => status?.conditions ?? []);
      expect(messages.map(({ message }) => message).join("\n")).toMatch(/rolled-\w+-\w+.*budget.* \S*rolled/i);
    });
    expect((await podsReady(cluster, "rolled", 4)).map(nameOf)).toEqual(pods.map(nameOf));

    const loosen = JSON.stringify({ spec: { minAvailable: 3 } });
    await cluster.kubectl(["patch", "pdb", "rolled", "-n", "default", "--type=merge", "-p", loosen]);

    let fewestServing = 4;
    const isRolled = async () => {
      const serving = (await podsOf(cluster, "rolled")).filter(
        (pod) => isReady(pod) && !pod.metadata.deletionTimestamp,
      );
      fewestServing = Math.min(fewestServing, serving.length);
      expect((await launched()).filter(isLive).map((instance) => instance.image)).toEqual([image, image]);
    };
    await eventually(isRolled, 120_000, 100);
    expect(fewestServing).toBeGreaterThanOrEqual(3);
    await settled(cluster, "rolled", 2, { without: old });
    await podsReady(cluster, "rolled", 4);
    expect(await launched()).toHaveLength(4);
  });

  it("replaces a warned machine at once, and deletes the pods that a budget holds in time for their grace period", async () => {
    await cluster.apply(...pool("held", 1));
    const machines = await settled(cluster, "held", 1);
    const containers = [{ name: "app", image: "app", lifecycle: { preStop: { sleep: { seconds: 3 } } } }];
    await cluster.apply(
      withoutSurge(app("held", 1, { containers, terminationGracePeriodSeconds: 10 })),
      budget("held", 1),
    );
    const pods = await podsReady(cluster, "held", 1);
    const warned = hostOf(pods, machines);
    const untilDeleted = ["wait", "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout=120s", "-o", "json"];
    const deleted = cluster.kubectl([...untilDeleted, "-n", "default", `pod/${nameOf(pods[0])}`]);

    await sandbox.run("interrupt", nameOf(warned), "--deadline-seconds", "35");

    const { deadline } = await eventually(async () => {
      expect(await launched()).toHaveLength(2);
      return (await cluster.get("machine", nameOf(warned))).status.interruption;
    });
    const pod = JSON.parse(await deleted);
    // An eviction would have left this condition, and the budget allows none.
    expect(conditionOf(pod, "DisruptionTarget")).toBeUndefined();
    expect(pod.metadata.deletionGracePeriodSeconds).toBe(10);
    // A deletionTimestamp is the end of the grace period.
    expect(Date.parse(pod.metadata.deletionTimestamp)).toBeLessThanOrEqual(Date.parse(deadline));
    expect((await launched())[1].launchedAt).toBeLessThan(Date.parse(pod.metadata.deletionTimestamp) - 10_000);
    await settled(cluster, "held", 1, { without: [warned] });
  });

  it("upgrades every machine where it stands, on one annotation", async () => {
    await cluster.apply(...pool("standing", 2));
    const machines = await settled(cluster, "standing", 2);
    await cluster.apply(app("standing", 2), budget("standing", 1));
    const pods = await podsReady(cluster, "standing", 2);
    const deployment = "machinedeployment/standing";
    const annotate = (request) =>
      cluster.kubectl(["annotate", "--overwrite", deployment, `drover.io/in-place-upgrade-to=${request}`]);
    const reaches = (path) => cluster.kubectl(["wait", "--timeout=120s", `--for=jsonpath=${path}`, deployment]);

    await annotate("version=1.35.0");
    await reaches("{.status.upgrade.reason}=NewerThanAPIServer");
    await annotate("version=1.34.2");
    await reaches("{.metadata.annotations.drover\\.io/in-place-upgrade-status}=done");

    expect((await settled(cluster, "standing", 2)).map(instanceOf)).toEqual(machines.map(instanceOf));
    expect(await launched()).toHaveLength(2);
    const nodes = await cluster.list("nodes");
    expect(nodes.map(({ spec, status }) => [status.nodeInfo.kubeletVersion, spec.unschedulable])).toEqual(
      Array(2).fill(["v1.34.2", undefined]),
    );
    const moved = (await podsReady(cluster, "standing", 2)).map(nameOf);
    expect(pods.map(nameOf).filter((name) => moved.includes(name))).toEqual([]);
    expect((await cluster.get("machinedeployment", "standing")).status.upgrade.release).toBe("version=1.34.2");
  });

  it("scales from 0 to 100 in at most 5 fleets, and a delete leaves nothing", async () => {
    await cluster.apply(...pool("many", 0));
    await cluster.kubectl(["wait", "--for=condition=Ready", "--timeout=120s", "machinedeployment/many"]);
    const fleets = async () => (await sandbox.state()).calls.CreateFleet ?? 0;
    const before = await fleets();

    await cluster.kubectl(["scale", "machinedeployment/many", "--replicas=100"]);

    await cluster.kubectl([
      "wait",
      "--for=jsonpath={.status.readyReplicas}=100",
      "--timeout=150s",
      "machinedeployment/many",
    ]);
    await settled(cluster, "many", 100);
    expect((await fleets()) - before).toBeLessThanOrEqual(5);
    expect(await launched()).toHaveLength(100);

    await cluster.kubectl(["delete", "machinedeployment/many", "--timeout=150s"]);
    await expectNothingLeft();
  });
});
