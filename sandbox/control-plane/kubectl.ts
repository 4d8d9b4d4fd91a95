import { execFile } from "node:child_process";
import { dirname, join } from "node:path";

/** Runs kubectl and resolves to its output, or rejects with what it complained of. */
export type Kubectl = (args: string[], input?: string) => Promise<string>;

export function kubectlFor(program: string, kubeconfig: string): Kubectl {
  const common = ["--kubeconfig", kubeconfig, "--cache-dir", join(dirname(kubeconfig), "kubectl-cache")];
  return (args, input) =>
    new Promise((resolve, reject) => {
      const child = execFile(program, [...common, ...args], { maxBuffer: 1 << 28 }, (error, stdout, stderr) => {
        if (error) reject(new Error(`kubectl ${args.join(" ")}: ${stderr.trim() || error.message}`));
        else resolve(stdout);
      });
      // If kubectl ends before it reads its input, its exit code says why.
      child.stdin?.on("error", () => {}).end(input);
    });
}

/** Applies the objects, and returns once the API server serves every CRD among them. */
export async function applyObjects(kubectl: Kubectl, objects: object[]): Promise<void> {
  if (objects.length === 0) return;
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items: objects });
  const applied = await kubectl(["apply", "--server-side", "--validate=false", "-o", "name", "-f", "-"], list);
  const crds = applied.split("\n").filter((name) => name.startsWith("customresourcedefinition"));
  if (crds.length > 0) await kubectl(["wait", "--for=condition=Established", "--timeout=120s", ...crds]);
}
