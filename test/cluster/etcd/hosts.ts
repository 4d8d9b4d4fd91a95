import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { tools } from "../support/index.ts";

const HOSTS = 8;
const here = (file) => fileURLToPath(new URL(file, import.meta.url));
const tool = (name) => join(dirname(tools.kubectl), name);
const PKI = ["ca", "front-proxy-ca", "etcd/ca", "etcd/healthcheck-client"];

/** The simulated network's 10.A.B.C is 127.10A.B.C here. */
const onLoopback = (address) => address.replace(/^10\./, "127.10");
const fromLoopback = (text) => text.replaceAll(/\/\/127\.10(\d)\./g, "//10.$1.");

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

export function writeProgram(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
}

/** A folder for each host, with the real etcd, etcdctl, kubectl and kubeadm. `plane` is the API server that they use. */
export async function createHosts(plane) {
  const dir = mkdtempSync(join(tmpdir(), "drover-etcd-"));
  const [certificate, key, bin, log] = ["tls.crt", "tls.key", "bin", "acknowledged"].map((name) => join(dir, name));
  const subject = ["-subj", "/CN=etcd", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate];
  const request = ["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", ...subject];
  execFileSync("openssl", request, { stdio: "pipe" });
  const standIn = `"${process.execPath}" "${here("kubeadm-join.js")}"`;
  // Given admin.conf at its usual path, which no folder here has, newer kubeadms dial the script's made-up address.
  const cases = `join* | found*) exec ${standIn} "$@" ;; */etc/kubernetes/admin.conf*) exit 1 ;;`;
  writeProgram(`${bin}/kubeadm`, `case "$*" in ${cases} esac\nexec "${tool("kubeadm")}" "$@"`);
  for (const name of ["etcdctl", "kubectl"]) symlinkSync(tool(name), join(bin, name));
  writeFileSync(log, "");

  const ports = await freePorts(HOSTS);
  const clientURLs = ports.map((port) => `https://127.0.0.1:${port}`);
  const hosts = new Map();
  let writer;

  function hostOf(instance) {
    if (hosts.has(instance)) return hosts.get(instance);
    const root = join(dir, instance.id);
    const pki = `${root}/etc/kubernetes/pki`;
    for (const name of PKI) {
      cpSync(certificate, `${pki}/${name}.crt`);
      cpSync(key, `${pki}/${name}.key`);
    }
    for (const name of ["sa.key", "sa.pub"]) cpSync(key, `${pki}/${name}`);
    cpSync(plane.kubeconfig, `${root}/etc/kubernetes/admin.conf`);
    // The user data itself would ask the metadata service for the providerID, so only its document is taken.
    const [, , configuration] = /<<'(\w+)'\n(.*)^\1$/ms.exec(instance.userData) ?? [];
    mkdirSync(`${root}/etc/drover`);
    if (configuration) writeFileSync(`${root}/etc/drover/kubeadm-join.yaml`, configuration);

    const host = {
      root,
      name: instance.privateDnsName,
      clientURL: clientURLs[hosts.size],
      peerURL: `http://${onLoopback(instance.privateIp)}:${ports[hosts.size]}`,
      env: { PATH: `${bin}:/usr/bin:/bin`, HOME: root, DROVER_ROOT: root, DROVER_STATE_DIR: `${root}/commands` },
    };
    hosts.set(instance, host);
    return host;
  }

  const liveURLs = () => [...hosts.values()].filter(pidOf).map(({ clientURL }) => clientURL);
  function pidOf({ root }) {
    const pid = existsSync(`${root}/etcd.pid`) && readFileSync(`${root}/etcd.pid`, "utf8");
    const isEtcd = pid && existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(root);
    return isEtcd ? Number(pid) : undefined;
  }
  function brief(host) {
    const facts = { etcd: tool("etcd"), etcdctl: tool("etcdctl"), apiServer: new URL(plane.server).host };
    writeFileSync(
      `${host.root}/host.json`,
      JSON.stringify({ ...host, ...facts, certificate, key, others: liveURLs().join() }),
    );
  }
  function kill(instance) {
    const pid = hosts.has(instance) && pidOf(hosts.get(instance));
    if (pid) process.kill(pid, "SIGKILL");
  }
  function at(url, ...args) {
    const tls = ["--cacert", certificate, "--cert", certificate, "--key", key];
    return execFileSync(tool("etcdctl"), ["--endpoints", url, ...tls, ...args], {
      encoding: "utf8",
      stdio: "pipe",
      env: {},
    });
  }
  /** Asks a member that has just served a linearizable read, since one that lags or was removed lists stale members. */
  function etcdctl(...args) {
    for (let turn = 0, deadline = Date.now() + 60_000; ; turn++) {
      const urls = liveURLs().toReversed();
      try {
        at(urls[turn % urls.length], "get", "anything");
        return at(urls[turn % urls.length], ...args);
      } catch (error) {
        if (Date.now() > deadline) throw error;
      }
    }
  }

  return {
    hostOf,
    kill,
    etcdctl,
    /** Without waiting for anything else, so that it fits in a simulation's virtual moment. */
    run(instance, shellText, env = {}) {
      const host = hostOf(instance);
      brief(host);
      const { status, stdout } = spawnSync("/bin/sh", ["-c", shellText], {
        env: { ...host.env, ...env },
        encoding: "utf8",
      });
      return { exitCode: status, output: fromLoopback(stdout) };
    },
    found(instances) {
      const cluster = instances.map(hostOf).map(({ name, peerURL }) => `${name}=${peerURL}`);
      for (const instance of instances) this.run(instance, `kubeadm found --cluster ${cluster}`);
      writer = spawn(process.execPath, [here("writer.js"), log, certificate, key, ...clientURLs], { stdio: "ignore" });
    },
    acknowledged: () => readFileSync(log, "utf8").split("\n").slice(0, -1),
    stop() {
      writer?.kill();
      for (const instance of hosts.keys()) kill(instance);
      rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
