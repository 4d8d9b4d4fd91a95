import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it, onTestFinished } from "vitest";

const APISERVER = { "kubernetes/manifests/kube-apiserver.yaml": "" };
const LIST = "apt/sources.list.d/kubernetes.list";
const DEBIAN = { "apt-get": "", "apt-mark": "", kubeadm: "", systemctl: "" };

/** Runs an example with nothing on its PATH but sed, grep and stand-ins, which note their call and run the given text. */
function run(example, request, standIns, files = {}) {
  const dir = mkdtempSync(join(tmpdir(), "drover-example-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const put = (path, text) => {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text, { mode: 0o755 });
  };
  put("calls", "");
  for (const [path, text] of Object.entries(files)) put(`etc/${path}`, text);
  for (const [name, body] of Object.entries(standIns))
    put(`bin/${name}`, `#!/bin/sh\necho "${name} $*" >>calls\n${body}\n`);
  for (const tool of ["sed", "grep"]) {
    symlinkSync(execFileSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).trim(), join(dir, "bin", tool));
  }

  const [kind, value] = request.split("=");
  const variables = { DROVER_UPGRADE_TO: request, DROVER_UPGRADE_KIND: kind, DROVER_UPGRADE_VALUE: value };
  const env = { ...variables, PATH: join(dir, "bin"), ETC_DIR: join(dir, "etc") };
  const script = fileURLToPath(new URL(`../../../examples/upgrades/${example}.sh`, import.meta.url));
  const { status, stderr } = spawnSync("/bin/sh", [script], { cwd: dir, env, encoding: "utf8" });
  const read = (path) => readFileSync(join(dir, path), "utf8");
  return { status, stderr, read, calls: read("calls").split("\n").filter(Boolean) };
}

describe.runIf(process.platform === "linux")("kubeadm.sh", () => {
  it("moves a worker's repository to the minor version, and upgrades kubeadm before the kubelet", () => {
    const source = (minor) => `deb https://packages.example/core:/stable:/v${minor}/deb/ /\n`;
    const { status, calls, read } = run("kubeadm", "version=1.35.2", DEBIAN, { [LIST]: source("1.34") });
    expect([status, read(`etc/${LIST}`)]).toEqual([0, source("1.35")]);
    expect(calls.map((call) => call.replace(/ -qy.* /, " "))).toEqual([
      "apt-get update -q",
      "apt-get install kubeadm=1.35.2-*",
      "apt-mark hold kubeadm",
      "kubeadm upgrade node",
      "apt-get install kubelet=1.35.2-*",
      "apt-mark hold kubelet",
      "systemctl daemon-reload",
      "systemctl restart kubelet",
    ]);
  });

  it.each([
    ["v1.34.1", "kubeadm upgrade apply --yes v1.34.2"],
    ["v1.34.2", "kubeadm upgrade node"],
  ])("on a control-plane machine of a cluster at %s runs %s", (current, expected) => {
    const standIns = { dnf: "", kubeadm: "", systemctl: "", kubectl: `echo "kubernetesVersion: ${current}"` };
    const { status, calls } = run("kubeadm", "version=1.34.2", standIns, APISERVER);
    expect([status, calls.filter((call) => call.startsWith("kubeadm"))]).toEqual([0, [expected]]);
    expect(calls.filter((call) => call.startsWith("dnf")).map((call) => call.split(" ").at(-1))).toEqual(
      ["kubeadm", "kubelet", "kubectl"].map((name) => `${name}-1.34.2-*`),
    );
  });

  it.each(["kubeadm", "kubectl"])("leaves the kubelet alone when %s fails", (name) => {
    const { status, calls } = run("kubeadm", "version=1.34.2", { ...DEBIAN, kubectl: "", [name]: "exit 3" }, APISERVER);
    expect([status, calls.filter((call) => call.includes("kubelet"))]).toEqual([3, []]);
  });
});

describe.runIf(process.platform === "linux")("snap.sh", () => {
  it.each([
    ["channel=1.34-classic/stable", "snap refresh k8s --amend --channel=1.34-classic/stable"],
    ["revision=4521", "snap refresh k8s --amend --revision=4521"],
    ["localPath=/var/k8s.snap", "snap install --classic --dangerous /var/k8s.snap"],
  ])("turns %s into %s, and waits for the kubelet", (request, call) => {
    const { status, calls } = run("snap", request, { snap: "", curl: "" });
    expect([status, calls]).toEqual([0, [call, expect.stringMatching(/^curl .*healthz$/)]]);
  });

  it.each(["snap", "curl"])("fails when %s does", (name) => {
    expect(run("snap", "revision=1", { snap: "", curl: "", [name]: "exit 7" }).status).toBe(7);
  });

  it.each([
    ["snap", "version=1.34.2"],
    ["kubeadm", "channel=stable"],
  ])("%s.sh refuses %s", (example, request) => {
    const outcome = run(example, request, { ...DEBIAN, snap: "", curl: "" });
    expect(outcome).toMatchObject({ status: 64, calls: [], stderr: expect.stringContaining(request) });
  });
});
