import { Readable } from "node:stream";
import { expect, it } from "vitest";
import { listPricesPage } from "../../../lib/drivers/aws/offerings/price-list.ts";
import { openSession } from "../../../lib/drivers/aws/session.ts";

const productOf = (instanceType, pricePerUnit) =>
  JSON.stringify({
    product: { attributes: { instanceType } },
    terms: { OnDemand: { term: { priceDimensions: { rate: { unit: "Hrs", pricePerUnit } } } }, Reserved: {} },
  });

/** The SDK's real client, which hands each product over as an object of its own kind and not as text. */
function sessionIn(region, PriceList, hosts = []) {
  const handle = async ({ hostname }) => {
    hosts.push(hostname);
    const body = Readable.from([Buffer.from(JSON.stringify({ PriceList, NextToken: "more" }))]);
    return { response: { statusCode: 200, headers: { "content-type": "application/x-amz-json-1.1" }, body } };
  };
  const settings = { credentials: { accessKeyId: "a", secretAccessKey: "b" }, requestHandler: { handle } };
  const providerClient = (Client, cluster) => new Client({ ...settings, region: cluster.region });
  return openSession({ providerClient }, { cluster: { region }, signal: new AbortController().signal });
}

it("reads prices through the real client, and passes over what has none", async () => {
  const hosts = [];
  const products = [productOf("m5.large", { USD: "0.0960000000" }), productOf("p5e.48xlarge", { USD: "0.00" }), "{}"];
  expect(await listPricesPage(sessionIn("us-west-2", products, hosts))).toEqual({
    items: [{ type: "m5.large", price: 0.096 }],
    token: "more",
  });
  expect(hosts).toEqual(["api.pricing.us-east-1.amazonaws.com"]);
});

it("does not ask in GovCloud, which has no Price List", async () => {
  await expect(listPricesPage(sessionIn("us-gov-west-1", []))).rejects.toMatchObject({ code: "Unimplemented" });
});
