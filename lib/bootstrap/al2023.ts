import * as z from "zod";
import { toYaml } from "../kube/yaml.ts";
import { checked, yamlDocuments } from "./documents.ts";
import { BootstrapError, base64, type Ingredients } from "./input.ts";
import { multipart, type Part, partsOf, textPart } from "./mime.ts";
import { labelsFlag, mergeTaints } from "./registration.ts";

const NODE_CONFIG = { kind: "NodeConfig", type: "application/node.eks.aws" } as const;
const API_VERSION = "node.eks.aws/v1alpha1";

const usersTaint = z.object({ key: z.string(), value: z.string().optional(), effect: z.string() });
type UsersTaint = z.infer<typeof usersTaint>;

const kubelet = z.object({
  flags: z.array(z.string()).nullish(),
  config: z.object({ registerWithTaints: z.array(usersTaint).nullish() }).nullish(),
});
const nodeConfig = z.object({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(NODE_CONFIG.kind),
  spec: z.object({ kubelet: kubelet.nullish() }).nullish(),
});

function taintsOfFlag(flag: string): UsersTaint[] {
  const list = /^--register-with-taints[= ]["']?([^"'\s]+)/.exec(flag)?.[1];
  return (list?.split(",") ?? []).map((item) => {
    const [pair = "", effect = ""] = item.split(":");
    const [key = "", value] = pair.split("=");
    return { key, value, effect };
  });
}

/** nodeadm reads one document a part, so a part that holds several becomes several. */
function checkedParts(part: Part, field: string): { part: Part; taints: UsersTaint[] }[] {
  if (part.type !== NODE_CONFIG.type) return [{ part, taints: [] }];
  const documents = yamlDocuments({ text: part.body.toString(), field });
  return documents.map((document) => {
    const { flags, config } = checked(nodeConfig, document, field, "a NodeConfig").spec?.kubelet ?? {};
    return {
      part: textPart(NODE_CONFIG.type, toYaml(document)),
      taints: [...(config?.registerWithTaints ?? []), ...(flags ?? []).flatMap(taintsOfFlag)],
    };
  });
}

/** Drover's NodeConfig comes last, because nodeadm lets later values win and appends later flags. */
export function renderAl2023({ user, cluster, node, stripesLocalDisks }: Ingredients): string {
  if (!cluster.serviceCIDR) {
    throw new BootstrapError("bootstrap.cluster.serviceCIDR", "is needed for AL2023, and the cluster does not tell it");
  }
  const users = partsOf(user, NODE_CONFIG).flatMap((part) => checkedParts(part, user.field));

  // The kubelet adds up repeated --node-labels, but keeps only the last --register-with-taints.
  const labels = labelsFlag(node.labels);
  const usersTaints = users.flatMap(({ taints }) => taints);
  const taints = mergeTaints(usersTaints, node.taints)
    .map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`)
    .join(",");
  const flags = [labels && `--node-labels=${labels}`, taints && `--register-with-taints=${taints}`].filter(Boolean);

  const ours = {
    apiVersion: API_VERSION,
    kind: NODE_CONFIG.kind,
    spec: {
      cluster: {
        name: cluster.name,
        apiServerEndpoint: cluster.endpoint,
        certificateAuthority: base64(cluster.ca),
        cidr: cluster.serviceCIDR,
      },
      instance: stripesLocalDisks ? { localStorage: { strategy: "RAID0" } } : undefined,
      kubelet: flags.length > 0 ? { flags } : undefined,
    },
  };
  return multipart([...users.map(({ part }) => part), textPart(NODE_CONFIG.type, toYaml(ours))]);
}
