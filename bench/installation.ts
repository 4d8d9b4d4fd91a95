import { defaultBundles } from "../infra/bundles.ts";
import { synthesize } from "../infra/synthesize.ts";
import { accountAt, type Connect, CREDENTIALS, connectTo, deploy, REGION } from "../sandbox/emulator/account.ts";
import { startMoto } from "../sandbox/emulator/moto.ts";
import { configFor } from "../sandbox/live/config.ts";
import { motoCommand, node24Path } from "../sandbox/tools/index.ts";
import { readStacks } from "../sandbox/world/index.ts";
import type { FunctionDefinition } from "../sandbox/world/types.ts";
import type { Setting } from "./container.ts";
import { inFolder } from "./stage.ts";

export const INSTALLATION = "drover";

export interface Installed extends Setting {
  functions: FunctionDefinition[];
  connect: Connect;
  dir: string;
}

/** The built bundles on Node 24, with their queues and a registry of these clusters in moto. */
export async function installed<T>(names: string[], work: (installed: Installed) => Promise<T>): Promise<T> {
  const tools = { onProgress: console.error };
  const [node, bundles] = [await node24Path(tools), defaultBundles()];
  const { url, stop } = await startMoto(await motoCommand(tools));
  return inFolder(async (dir) => {
    const clusters = names.map((name) => ({ name, access: "kubeconfig" as const }));
    const stacks = synthesize(configFor(INSTALLATION, { account: await accountAt(url), region: REGION }, { clusters }));
    const deployment = readStacks(stacks, { queueUrl: ({ account, name }) => `${url}/${account}/${name}` });
    const connect = connectTo(url);
    await deploy(connect, deployment);
    const environment = {
      AWS_ENDPOINT_URL: url,
      AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: "true",
      HOME: dir,
    };
    return work({ node, bundles, environment, functions: deployment.functions, connect, dir });
  }).finally(stop);
}
