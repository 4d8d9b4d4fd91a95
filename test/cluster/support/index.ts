export { startBareControlPlane } from "./control-plane.ts";
export { eventually } from "./polling.ts";
export { toolOrSkip, tools } from "./tools.ts";
