import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Compiles a module of the repository into one file that plain Node runs, where it finds the installed packages. */
export async function bundle(
  entry: string,
  plugins: Plugin[] = [],
): Promise<{ file: string; remove(): Promise<void> }> {
  const cache = join(ROOT, "node_modules", ".cache");
  await mkdir(cache, { recursive: true });
  const folder = await mkdtemp(join(cache, "drover-simulation-"));
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
  const file = join(folder, "bundle.mjs");
  try {
    const entryPoints = [join(ROOT, entry)];
    await build({
      entryPoints,
      outfile: file,
      bundle: true,
      packages: "external",
      platform: "node",
      format: "esm",
      plugins,
      logLevel: "silent",
    });
  } catch (error) {
    await remove();
    throw error;
  }
  return { file, remove };
}
