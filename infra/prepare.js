// Builds dist/, for `npm pack` and for an install from a git URL. A clone runs the source, so its own install skips this.
import { execFileSync } from "node:child_process";
import { realpathSync, rmSync } from "node:fs";

const { npm_command: command, INIT_CWD: startedIn = "/", _PACOTE_NO_PREPARE_: isGitDependency } = process.env;
const isOwnInstall =
  ["ci", "install"].includes(command) && !isGitDependency && realpathSync(startedIn) === process.cwd();

if (!isOwnInstall) {
  rmSync("dist", { recursive: true, force: true });
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "infra/tsconfig.package.json"], {
    stdio: ["ignore", 2, 2],
  });
  const { buildBundles } = await import("../dist/infra/bundles.js");
  buildBundles("dist/bundles");
}
