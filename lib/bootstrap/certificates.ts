import { createHash, X509Certificate } from "node:crypto";
import { BootstrapError, cleanText } from "./input.ts";

const FIELD = "bootstrap.cluster.certificateAuthority";
const BEGIN = "-----BEGIN CERTIFICATE-----";
const BLOCK = /-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g;

function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(BLOCK);
  if (!blocks) throw new BootstrapError(FIELD, "is neither a PEM certificate nor one in base64");
  return blocks.map((block, index) => {
    try {
      return new X509Certificate(block.replace(/^[ \t]+/gm, ""));
    } catch {
      throw new BootstrapError(FIELD, `certificate ${index + 1} is damaged or cut short`);
    }
  });
}

/** The certificates of a PEM bundle, or of one in base64, and nothing else: a key pasted beside them is left out. */
export function pemOf(text: string): string {
  const pem = text.includes(BEGIN) ? text : Buffer.from(cleanText(text), "base64").toString();
  return certificatesIn(cleanText(pem))
    .map((certificate) => certificate.toString())
    .join("");
}

/** What kubeadm pins: the hash of each CA's public key. A bundle has several while its CA is rotated. */
export function publicKeyPins(pem: string): string[] {
  return certificatesIn(pem).map(({ publicKey }) => {
    const info = publicKey.export({ type: "spki", format: "der" });
    return `sha256:${createHash("sha256").update(info).digest("hex")}`;
  });
}
