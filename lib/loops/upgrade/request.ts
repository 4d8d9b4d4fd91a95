import { ANNOTATION } from "../../api/names.ts";
import type { Explanation } from "../shared/conditions.ts";

export const MAX_REQUEST_LENGTH = 512;

/** No value holds what a shell would read, because an SSM document may paste its parameters into shell text. */
const FORMS = {
  version: { pattern: /^v?(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3})){2}$/, example: "1.34.2" },
  channel: { pattern: /^[A-Za-z0-9][\w./-]*$/, example: "1.34-classic/stable" },
  revision: { pattern: /^x?[1-9]\d{0,9}$/, example: "4521" },
  localPath: { pattern: /^\/[\w./+@:,=-]+$/, example: "/var/cache/k8s.snap" },
};

export interface Request {
  kind: string;
  /** A version has no `v`. */
  value: string;
}

export function parseRequest(text: string): Request | Explanation {
  const refuse = (why: string): Explanation => ({
    reason: "InvalidRequest",
    message: `${ANNOTATION.upgradeTo}: ${why}`,
  });
  if (text.length > MAX_REQUEST_LENGTH) return refuse(`the request is longer than ${MAX_REQUEST_LENGTH} characters`);
  const form = Object.entries(FORMS).find(([kind]) => text.startsWith(`${kind}=`));
  const quoted = JSON.stringify(text);
  if (!form) return refuse(`${quoted} is malformed: it must start with version=, channel=, revision= or localPath=`);

  const [kind, { pattern, example }] = form;
  const value = text.slice(kind.length + 1);
  if (!pattern.test(value)) return refuse(`${quoted} is malformed: write it like ${kind}=${example}`);
  return { kind, value: kind === "version" ? value.replace(/^v/, "") : value };
}

export function malformationOf(text: string): Explanation | undefined {
  const request = parseRequest(text);
  return "reason" in request ? request : undefined;
}

interface Version {
  major: number;
  minor: number;
  patch: number;
}

/** Distributions add their own suffixes, as in v1.34.1-eks-113cf36 and v1.34.1+k3s1. */
function versionIn(text = ""): Version | undefined {
  const [, major, minor, patch] = /^v?(\d+)\.(\d+)\.(\d+)/.exec(text) ?? [];
  return major ? { major: Number(major), minor: Number(minor), patch: Number(patch) } : undefined;
}

function wantedIn(text: string): Version | undefined {
  const request = parseRequest(text);
  return "kind" in request && request.kind === "version" ? versionIn(request.value) : undefined;
}

const compareMinors = (a: Version, b: Version): number => a.major - b.major || a.minor - b.minor;
const compare = (a: Version, b: Version): number => compareMinors(a, b) || a.patch - b.patch;

export const namesAVersion = (request: string): boolean => wantedIn(request) !== undefined;

export function isShownBy(request: string, kubeletVersion: string | undefined): boolean {
  const [wanted, actual] = [wantedIn(request), versionIn(kubeletVersion)];
  return wanted !== undefined && actual !== undefined && compare(wanted, actual) === 0;
}

/** Why a kubelet cannot go from its version to the requested one. Only `version=` says where it leads. */
export function leapRefusal(request: string, kubeletVersion: string | undefined): Explanation | undefined {
  const [wanted, actual] = [wantedIn(request), versionIn(kubeletVersion)];
  if (!wanted || !actual) return undefined;
  if (compare(wanted, actual) < 0) {
    return { reason: "Downgrade", message: `${request} would be a downgrade from ${kubeletVersion}` };
  }
  if (wanted.major === actual.major && wanted.minor <= actual.minor + 1) return undefined;
  const next = `${actual.major}.${actual.minor + 1}`;
  const message = `${request} would skip a minor version: go from ${kubeletVersion} to ${next} first`;
  return { reason: "SkipsMinorVersion", message };
}

/** Kubernetes' skew policy is about minor versions: a later patch of the API server's own is allowed. */
export function skewRefusal(request: string, serverVersion: string): Explanation | undefined {
  const [wanted, server] = [wantedIn(request), versionIn(serverVersion)];
  if (!wanted || !server || compareMinors(wanted, server) <= 0) return undefined;
  const message = `${request} would make the kubelet newer than the API server (${serverVersion}): upgrade the control plane first`;
  return { reason: "NewerThanAPIServer", message };
}
