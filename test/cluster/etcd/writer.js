// Writes numbered keys to whichever member takes them, and records each that was acknowledged.
import { appendFileSync, readFileSync } from "node:fs";
import { request } from "node:https";
import { setTimeout } from "node:timers/promises";

const [log, certificate, key, ...urls] = process.argv.slice(2);
const tls = { ca: readFileSync(certificate), cert: readFileSync(certificate), key: readFileSync(key) };

const put = (url, name) =>
  new Promise((resolve) => {
    const call = request(`${url}/v3/kv/put`, { method: "POST", timeout: 1000, ...tls }, (response) =>
      resolve(response.resume().statusCode === 200),
    );
    call.on("error", () => resolve(false)).on("timeout", () => call.destroy());
    call.end(JSON.stringify({ key: btoa(name), value: btoa("written") }));
  });

for (let number = 0, turn = 0; ; number++) {
  if (await put(urls[turn % urls.length], `write-${number}`)) appendFileSync(log, `write-${number}\n`);
  else turn++;
  await setTimeout(25);
}
