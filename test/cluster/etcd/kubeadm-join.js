// Stands in for `kubeadm join --config FILE` as far as etcd goes: it fetches the CA with the certificate key, adds a
// learner, starts it, and promotes it. With `found`, it starts a founding member instead.
import { execFileSync, spawn } from "node:child_process";
import { createDecipheriv } from "node:crypto";
import { mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

const root = process.env.DROVER_ROOT;
const host = JSON.parse(readFileSync(`${root}/host.json`, "utf8"));
const [verb, , file] = process.argv.slice(2);
const tls = ["--cacert", host.certificate, "--cert", host.certificate, "--key", host.key];
const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8", stdio: "pipe" });

async function persist(...args) {
  for (const deadline = Date.now() + 40_000; ; await setTimeout(700)) {
    try {
      return run(host.etcdctl, "--endpoints", host.others, ...tls, ...args);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

function checkCertificateKey() {
  const [, key] = /certificateKey: "?([0-9a-f]{64})/.exec(readFileSync(file, "utf8"));
  writeFileSync(`${root}/certificate-key`, key);
  console.log(`using the key ${key}`);
  const get = [
    "--kubeconfig",
    `${root}/etc/kubernetes/admin.conf`,
    "-n",
    "kube-system",
    "get",
    "secret",
    "kubeadm-certs",
  ];
  const sealed = Buffer.from(JSON.parse(run("kubectl", ...get, "-o", "json")).data["etcd-ca.key"], "base64");
  const cipher = createDecipheriv("aes-256-gcm", Buffer.from(key, "hex"), sealed.subarray(0, 12));
  cipher.setAuthTag(sealed.subarray(-16)).update(sealed.subarray(12, -16));
  cipher.final();
}

function startEtcd(cluster, state) {
  const flags = Object.entries({
    name: host.name,
    "data-dir": `${root}/data`,
    "listen-client-urls": host.clientURL,
    "advertise-client-urls": host.clientURL,
    "listen-peer-urls": host.peerURL,
    "initial-advertise-peer-urls": host.peerURL,
    "initial-cluster": cluster,
    "initial-cluster-state": state,
    "cert-file": host.certificate,
    "key-file": host.key,
    "trusted-ca-file": host.certificate,
    "client-cert-auth": true,
  }).map(([name, value]) => `--${name}=${value}`);
  const log = openSync(`${root}/etcd.log`, "a");
  const env = process.arch === "arm64" ? { ETCD_UNSUPPORTED_ARCH: "arm64" } : {};
  const etcd = spawn(host.etcd, flags, { detached: true, stdio: ["ignore", log, log], env });
  etcd.unref();
  writeFileSync(`${root}/etcd.pid`, String(etcd.pid));

  const manifests = `${root}/etc/kubernetes/manifests`;
  mkdirSync(manifests, { recursive: true });
  writeFileSync(`${manifests}/etcd.yaml`, flags.map((flag) => `    - ${flag}\n`).join(""));
  const endpoint = `kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: ${host.apiServer}`;
  writeFileSync(`${manifests}/kube-apiserver.yaml`, `    ${endpoint}\n`);
}

if (verb === "found") startEtcd(file, "new");
else {
  checkCertificateKey();
  const added = await persist("member", "add", host.name, "--learner", "--peer-urls", host.peerURL);
  startEtcd(/ETCD_INITIAL_CLUSTER="(.*)"/.exec(added)[1], "existing");
  await persist("member", "promote", /Member +([0-9a-f]+) added/.exec(added)[1]);
}
