import type { Bootstrap } from "../api/machine-class.ts";
import { renderAl2023 } from "./al2023.ts";
import { renderBottlerocket } from "./bottlerocket.ts";
import { BootstrapError, type ClusterFacts, cleanText, type Registration, type UserText } from "./input.ts";
import { renderKubeadm } from "./kubeadm.ts";
import { registrationOf } from "./registration.ts";
import { TOKEN_PLACEHOLDER } from "./token.ts";

export { pemOf } from "./certificates.ts";
export { BootstrapError, type ClusterFacts } from "./input.ts";
export { CERTIFICATE_KEY_PLACEHOLDER, JOIN_CONFIGURATION_PATH } from "./kubeadm.ts";
export { type BootstrapTokenSecret, bootstrapTokenSecret, newBootstrapToken } from "./token.ts";

export interface UserDataRequest {
  bootstrap: Bootstrap;
  /** The user's text, from the Secret if the class names one. Default: `bootstrap.userData`. */
  userData?: string;
  /** Needed when `needsClusterFacts`. The class's `bootstrap.cluster` is already merged in. */
  cluster?: ClusterFacts;
  node?: Partial<Registration>;
  /** Needed when `needsToken`. */
  token?: string;
  /** The driver's shell command that prints the host's providerID. */
  providerIDCommand?: string;
  /** Local NVMe disks back the kubelet and the container runtime. Only AL2023 and Bottlerocket can. */
  stripesLocalDisks?: boolean;
  /** The host joins as a control-plane node when the etcd loop says so. Until then it only keeps its configuration. */
  awaitsEtcd?: boolean;
  /** It is for a launch, not a class's check. What may work is then let through, so that a running set can be repaired. */
  isLaunch?: boolean;
}

export function needsToken(bootstrap: Bootstrap | undefined, userData = bootstrap?.userData): boolean {
  return bootstrap?.type === "Kubeadm" || (userData?.includes(TOKEN_PLACEHOLDER) ?? false);
}

export function needsClusterFacts(bootstrap: Bootstrap | undefined): boolean {
  return bootstrap !== undefined && bootstrap.type !== "Custom";
}

function tokenOf({ token }: UserDataRequest): string {
  if (!token) throw new Error("this user data needs a bootstrap token, and none was given");
  return token;
}

function userTextOf(request: UserDataRequest): UserText {
  const { bootstrap, userData = bootstrap.userData ?? "" } = request;
  return {
    text: cleanText(userData).replaceAll(TOKEN_PLACEHOLDER, () => tokenOf(request)),
    field: bootstrap.userDataSecretRef ? "bootstrap.userDataSecretRef" : "bootstrap.userData",
  };
}

/** The same request always gives the same bytes. Throws `BootstrapError` for what the user must correct. */
export function renderUserData(request: UserDataRequest): string {
  const { bootstrap, cluster, providerIDCommand, awaitsEtcd, stripesLocalDisks } = request;
  const user = userTextOf(request);
  if (bootstrap.type === "Custom") {
    if (user.text.trim() === "") throw new BootstrapError(user.field, "is empty");
    return user.text;
  }

  if (!cluster?.endpoint) throw new BootstrapError("bootstrap.cluster.endpoint", "is not known; set it");
  if (!cluster.ca) throw new BootstrapError("bootstrap.cluster.certificateAuthority", "is not known; set it");
  const ingredients = { user, cluster, node: registrationOf(request.node ?? {}), stripesLocalDisks };
  switch (bootstrap.type) {
    case "AL2023":
      return renderAl2023(ingredients);
    case "Bottlerocket":
      return renderBottlerocket(ingredients, { mayGuessDns: request.isLaunch });
    case "Kubeadm":
      return renderKubeadm(ingredients, { token: tokenOf(request), providerIDCommand, awaitsEtcd });
  }
}
