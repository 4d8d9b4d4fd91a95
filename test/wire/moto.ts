export { startMoto } from "../../sandbox/emulator/moto.ts";
