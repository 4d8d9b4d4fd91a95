export { startBareControlPlane } from "./control-plane.ts";
export { eventually } from "./polling.ts";
export { startSandboxProcess } from "./sandbox.ts";
export { toolOrSkip, tools } from "./tools.ts";
