import type { CloudCapabilities } from "../../cloud.ts";
import type { ClientSource } from "../session.ts";

export function cloudCapabilities(_host: ClientSource): CloudCapabilities {
  return {};
}
