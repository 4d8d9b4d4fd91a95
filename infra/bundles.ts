import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { HANDLERS } from "./topology.ts";

/** The clone's root, or the package's dist/. */
const ROOT = fileURLToPath(new URL("..", import.meta.url));
const IS_SOURCE = import.meta.url.endsWith(".ts");

/** Some dependencies are CommonJS, and require Node's own modules. */
const REQUIRE =
  'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);';

/** Writes `<folder>/<function>/index.mjs`, with what it imports lazily in chunks beside it. Only in a clone. */
export function buildBundles(folder: string): void {
  // A development dependency, which an installed package neither has nor needs.
  const esbuild: typeof import("esbuild") = createRequire(import.meta.url)("esbuild");
  for (const name of HANDLERS) {
    const outdir = resolve(folder, name);
    rmSync(outdir, { recursive: true, force: true });
    esbuild.buildSync({
      absWorkingDir: ROOT,
      entryPoints: { index: `functions/${name}.${IS_SOURCE ? "ts" : "js"}` },
      outdir,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      minify: true,
      format: "esm",
      platform: "node",
      target: "node24",
      mainFields: ["module", "main"],
      banner: { js: REQUIRE },
      logLevel: "error",
    });
  }
}

let built: string | undefined;

/** An installed package has its bundles. A clone builds them, once a process, so that they are never stale. */
export function defaultBundles(): string {
  if (!IS_SOURCE) return join(ROOT, "bundles");
  if (built) return built;
  const folder = mkdtempSync(join(tmpdir(), "drover-bundles-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  buildBundles(folder);
  built = folder;
  return folder;
}
