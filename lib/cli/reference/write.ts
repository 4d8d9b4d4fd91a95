import { writeFileSync } from "node:fs";
import { referencePage } from "./page.ts";

writeFileSync(new URL("../../../docs/reference.md", import.meta.url), referencePage());
