import { load } from "./load.js";

const { main } = await load("sandbox/story/main");
process.exitCode = await main(process.argv.slice(2));
