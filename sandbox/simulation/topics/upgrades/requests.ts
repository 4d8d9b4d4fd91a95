import type { KubeObject } from "../../../../lib/api/common.ts";
import { ANNOTATION } from "../../../../lib/api/names.ts";
import type { Collection } from "../../../kube/index.ts";

export const SCRIPT = { script: '/opt/node/upgrade "$DROVER_UPGRADE_TO"' };

/** `kubectl annotate`. Null removes the request. */
export function ask(objects: Pick<Collection<KubeObject>, "patch">, name: string, request: string | null): void {
  objects.patch(name, { metadata: { annotations: { [ANNOTATION.upgradeTo]: request } } });
}

export const askedOf = (object: KubeObject | undefined): string | undefined =>
  object?.metadata.annotations?.[ANNOTATION.upgradeTo];

export const assignedTo = (object: KubeObject | undefined): string | undefined =>
  object?.metadata.annotations?.[ANNOTATION.upgradeAssigned];

/** The kubelet version that a request names. */
export const versionOf = (request = ""): string | undefined => /^version=v?(.*)$/.exec(request)?.[1]?.replace(/^/, "v");
