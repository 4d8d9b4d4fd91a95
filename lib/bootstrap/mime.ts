import { wordAbsentFrom } from "./documents.ts";
import { BootstrapError, base64, cleanText, type UserText } from "./input.ts";

export const SHELL_SCRIPT = "text/x-shellscript";

/** One part of a multipart message, which is how cloud-init and nodeadm take several things as one user data. */
export interface Part {
  type: string;
  /** Header lines besides the type and the transfer encoding. */
  headers: string[];
  /** Decoded. It need not be text: a user's part may be compressed. */
  body: Buffer;
}

/** A configuration document that a bootstrap type reads, and its media type. */
export interface NativeDocument {
  kind: string;
  type: string;
}

const MAX_NESTING = 4;

export const textPart = (type: string, text: string, ...headers: string[]): Part => ({
  type,
  headers,
  body: Buffer.from(text),
});

/** The user's data as parts, whichever of the accepted forms it has. */
export function partsOf({ text, field }: UserText, native: NativeDocument): Part[] {
  // cloud-init and the kernel look at the very first bytes, and a YAML block easily starts with an empty line.
  const start = text.trimStart();
  if (start === "") return [];
  if (start.startsWith("#!")) return [textPart(SHELL_SCRIPT, start)];
  if (/^#cloud-config\s/.test(start)) return [textPart("text/cloud-config", start)];
  if (start.startsWith("#cloud-boothook")) return [textPart("text/cloud-boothook", start)];
  if (/^(MIME-Version|Content-Type):/i.test(start)) return parseEntity(start, field, 0);
  if (text.includes(native.kind)) return [textPart(native.type, text)];
  throw new BootstrapError(
    field,
    `must be a script that starts with #!, a #cloud-config, a ${native.kind} or a MIME multipart message`,
  );
}

function parseEntity(entity: string, field: string, depth: number): Part[] {
  const gap = /(^|\n)\n/.exec(entity);
  const head = gap ? entity.slice(0, gap.index).replace(/\n[ \t]+/g, " ") : "";
  const lines = head.split("\n").filter(Boolean);
  if (!gap || !lines.every((line) => /^[-\w]+:/.test(line))) {
    throw new BootstrapError(field, "is not valid MIME: an empty line must follow the headers of each part");
  }
  const body = entity.slice(gap.index + gap[0].length);
  const header = (name: string): string | undefined =>
    lines.find((line) => line.toLowerCase().startsWith(`${name}:`))?.slice(name.length + 1);

  const contentType = header("content-type") ?? "text/plain";
  const type = contentType.replace(/;.*/, "").trim().toLowerCase();
  if (type.startsWith("multipart/")) {
    if (depth === MAX_NESTING) throw new BootstrapError(field, `nests MIME more than ${MAX_NESTING} levels deep`);
    // nodeadm does not look inside a nested message, so its parts move up.
    return splitMultipart(body, contentType, field).flatMap((part) => parseEntity(part, field, depth + 1));
  }

  const headers = lines.filter((line) => !/^(content-type|content-transfer-encoding|mime-version):/i.test(line));
  return [{ type, headers, body: decode(body, header("content-transfer-encoding"), field) }];
}

function decode(body: string, encoding: string | undefined, field: string): Buffer {
  const name = encoding?.trim().toLowerCase() ?? "8bit";
  if (name === "base64") return Buffer.from(body, "base64");
  if (["7bit", "8bit", "binary"].includes(name)) return Buffer.from(cleanText(body));
  throw new BootstrapError(field, "has a MIME part whose Content-Transfer-Encoding is not 7bit, 8bit or base64");
}

function splitMultipart(body: string, contentType: string, field: string): string[] {
  const [, quoted, bare] = /;\s*boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(contentType) ?? [];
  const boundary = quoted ?? bare;
  if (!boundary) throw new BootstrapError(field, "is not valid MIME: its Content-Type names no boundary");

  const parts: string[][] = [];
  for (const line of body.split("\n")) {
    if (line.trimEnd() === `--${boundary}--`) return parts.map((lines) => lines.join("\n"));
    if (line.trimEnd() === `--${boundary}`) parts.push([]);
    else parts.at(-1)?.push(line);
  }
  throw new BootstrapError(field, "is not valid MIME: the closing boundary is missing");
}

function renderPart({ type, headers, body }: Part): string {
  // cloud-init garbles whatever is not ASCII unless it is encoded. nodeadm reads its own parts as they are.
  const isPlain = type === "application/node.eks.aws" || body.every((byte) => byte > 0 && byte < 128);
  const contentType = `Content-Type: ${type}${type.startsWith("text/") ? '; charset="utf-8"' : ""}`;
  if (isPlain) return [contentType, ...headers, "", body.toString()].join("\n");
  const encoded = base64(body).replace(/.{76}/g, "$&\n");
  return [contentType, "Content-Transfer-Encoding: base64", ...headers, "", encoded].join("\n");
}

export function multipart(parts: Part[]): string {
  const rendered = parts.map(renderPart);
  const boundary = `drover-${wordAbsentFrom(rendered.join("\n"))}`;
  return [
    "MIME-Version: 1.0",
    `Content-Type: multipart/mixed; boundary="${boundary}"`,
    "",
    ...rendered.flatMap((part) => [`--${boundary}`, part]),
    `--${boundary}--\n`,
  ].join("\n");
}
