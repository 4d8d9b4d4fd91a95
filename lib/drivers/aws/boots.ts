import { DescribeInstanceTypesCommand } from "@aws-sdk/client-ec2";
import type { ResolveRequest } from "../contract.ts";
import { type Alias, aliasOf, minorOf, parameterOf, variantOf } from "./alias.ts";
import type { Host } from "./capacity.ts";
import { invalid } from "./errors.ts";
import { type Hardware, hardwareOf } from "./hardware.ts";
import { checkVolumes, publishedImage, resolveImage } from "./image.ts";
import type { Catalog } from "./offerings/catalog.ts";
import type { Findings } from "./resolved.ts";
import { allPages, type Session } from "./session.ts";
import type { AwsSpec } from "./spec.ts";

/** What a class boots. */
export interface Boots {
  image: Findings["image"];
  families?: Findings["parameters"]["families"];
  /** One for each of the class's instance types, if it names any. */
  hosts: Host[];
}

async function describeTypes(session: Session, names: string[]): Promise<Hardware[]> {
  const Filters = [{ Name: "instance-type", Values: names }];
  const pages = await allPages(session, "DescribeInstanceTypes", (NextToken, options) =>
    session.ec2.send(new DescribeInstanceTypesCommand({ Filters, NextToken }), options),
  );
  const known = pages.flatMap((page) => page.InstanceTypes ?? []);
  return names.map((name, index) => {
    const type = known.find(({ InstanceType }) => InstanceType === name);
    if (type) return hardwareOf(type);
    throw invalid(`instanceTypes[${index}]`, `there is no instance type ${name} in ${session.cluster.region}`);
  });
}

async function bootsOfImage(session: Session, spec: AwsSpec): Promise<Boots> {
  const image = await resolveImage(session, spec.image);
  checkVolumes(spec.volumes, image);
  const types = spec.instanceTypes ? await describeTypes(session, spec.instanceTypes) : [];
  const hosts = types.map((type, index) => {
    if (type.architectures.includes(image.architecture)) return { type, image };
    throw invalid(
      `instanceTypes[${index}]`,
      `${type.name} has the architecture ${type.architectures.join(" or ")}, but the image ${image.id} is for ${image.architecture}`,
    );
  });
  return { image: { id: image.id, parameters: { rootDeviceName: image.rootDeviceName } }, hosts };
}

/** A class that names its types needs an image for each. One that names none does without those that have none. */
async function bootsOfAlias(
  session: Session,
  alias: Alias,
  { spec, kubernetesVersion }: ResolveRequest<AwsSpec>,
  catalog: Catalog,
): Promise<Boots> {
  const minor = minorOf(await kubernetesVersion?.());
  const types = spec.instanceTypes ? await describeTypes(session, spec.instanceTypes) : await catalog.types();
  const wanted = [...new Set(types.flatMap((type) => variantOf(alias, type) ?? []))].sort();
  const published = await Promise.all(
    wanted.map(async (variant) => {
      const image = await publishedImage(session, parameterOf(alias, variant, minor));
      return image ? [[variant, image] as const] : [];
    }),
  );
  const images = new Map(published.flat());
  for (const image of images.values()) checkVolumes(spec.volumes, image);

  const lack = `${spec.image} has no image for Kubernetes ${minor} in ${session.cluster.region}`;
  const [first] = images.values();
  if (!first) throw invalid("image", lack);
  const hosts = (spec.instanceTypes ? types : []).map((type, index) => {
    const image = images.get(variantOf(alias, type) ?? "");
    if (!image) throw invalid(`instanceTypes[${index}]`, `${lack} that ${type.name} can boot`);
    return { type, image };
  });

  const familiesOf = (variant: string): string[] =>
    [...new Set(types.filter((type) => variantOf(alias, type) === variant).map(({ family }) => family))].sort();
  const variants = Object.fromEntries([...images].map(([variant, { id }]) => [variant, id]));
  return {
    // A change to any of the images is a change of image.
    image: { id: Object.values(variants).join(","), parameters: { rootDeviceName: first.rootDeviceName, variants } },
    families: Object.fromEntries([...images.keys()].map((variant) => [variant, familiesOf(variant)])),
    hosts,
  };
}

export function bootsOf(session: Session, request: ResolveRequest<AwsSpec>, catalog: Catalog): Promise<Boots> {
  const alias = aliasOf(request.spec.image);
  return alias ? bootsOfAlias(session, alias, request, catalog) : bootsOfImage(session, request.spec);
}
