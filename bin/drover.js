#!/usr/bin/env node
import { load } from "./load.js";

const { main } = await load("lib/cli/main");
process.exitCode = await main(process.argv.slice(2));
