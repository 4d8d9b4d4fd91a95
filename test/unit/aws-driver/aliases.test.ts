import { describe, expect, it } from "vitest";
import { publicImage } from "../../../sandbox/aws/ec2/images.ts";
import { awsError, home, images } from "../../../sandbox/aws/index.ts";
import { setUp } from "./harness.ts";

const AL2023 = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023";
const mixed = ["m6i.large", "m7g.large", "g5.xlarge", "g5g.2xlarge", "inf2.xlarge"];
const al2023 = (release) =>
  ["x86_64-standard", "arm64-standard", "x86_64-nvidia", "arm64-nvidia", "x86_64-neuron"].map(
    (variant) => `amazon-eks-node-al2023-${variant}-1.34-${release}`,
  );
const bottlerocket = (release) =>
  ["x86_64", "arm64", "nvidia-x86_64", "nvidia-arm64", "x86_64"].map(
    (variant) => `bottlerocket-aws-k8s-1.34-${variant}-${release}`,
  );

describe("an alias", () => {
  it.each([
    ["alias:al2023@latest", "AL2023", mixed, al2023("v20260101")],
    ["alias:al2023@v20251103", "AL2023", undefined, al2023("v20251103")],
    ["alias:bottlerocket@latest", "Bottlerocket", undefined, bottlerocket("v1.52.0")],
    ["alias:bottlerocket@v1.49.0", "Bottlerocket", mixed, bottlerocket("v1.49.0")],
    ["alias:bottlerocket@1.49.0", "Custom", mixed, bottlerocket("v1.49.0")],
  ])("%s boots each type with its own image, under %s", async (image, bootstrapType, instanceTypes, names) => {
    const { driver, classOf, context, aws, calls } = setUp();
    const request = await classOf({ image, instanceTypes }, bootstrapType);
    const published = calls.flatMap(({ action, input }) => (action === "GetParameter" ? publicImage(input.Name) : []));
    for (const type of mixed)
      await driver.createMachine({ ...request, launchKey: type, instanceTypes: [type] }, context);
    expect(aws.ec2.instances().map(({ image: id }) => published.find((each) => each.id === id).name)).toEqual(names);
    expect(aws.ec2.launchTemplates()).toHaveLength(1);
  });

  it("is one AMI for types of one kind, and changes when any of its images does", async () => {
    const { classOf, aws } = setUp();
    const resolve = async (instanceTypes) => (await classOf({ image: "alias:al2023@latest", instanceTypes })).resolved;
    const [one, two] = [await resolve(["m6i.large", "m5.large"]), await resolve(["m6i.large", "m7g.large"])];
    expect(one.image.id).toBe(publicImage(`${AL2023}/x86_64/standard/recommended/image_id`).id);
    expect([one.capacity.architecture, two.capacity.architecture]).toEqual(["amd64", undefined]);

    aws.putParameter(home, `${AL2023}/arm64/standard/recommended/image_id`, images.arm64);
    expect((await resolve(["m6i.large", "m5.large"])).image.id).toBe(one.image.id);
    expect((await resolve(["m6i.large", "m7g.large"])).image.id).toBe(`${images.arm64},${one.image.id}`);
  });

  it("that lacks one image refuses a class that names such a type, and offers the others to a pool", async () => {
    const { classOf, tamper, calls, driver, context } = setUp();
    tamper("GetParameter", (perform) =>
      calls.at(-1).input.Name.includes("arm64/nvidia") ? Promise.reject(awsError("ParameterNotFound", "")) : perform(),
    );
    const image = "alias:al2023@latest";
    await expect(classOf({ image, instanceTypes: mixed })).rejects.toMatchObject({
      field: "instanceTypes[3]",
      message: expect.stringContaining("g5g.2xlarge"),
    });
    const { instanceTypes } = await driver.listOfferings(await classOf({ image, instanceTypes: undefined }), context);
    expect(mixed.filter((type) => !instanceTypes.some(({ name }) => name === type))).toEqual(["g5g.2xlarge"]);
  });

  it.each([
    [{ image: "alias:al2023@v20990101" }, "AL2023", "image", /no image for Kubernetes 1\.34 in us-east-1/],
    [{ image: "alias:al2023@latest" }, "Bottlerocket", "image", /needs the bootstrap type AL2023 or Custom/],
    [
      { image: "alias:bottlerocket@latest", volumes: [{ deviceName: "/dev/xvdb", sizeGiB: 10 }] },
      "Bottlerocket",
      "volumes[0].sizeGiB",
      /less than/,
    ],
    [{ instanceStore: "RAID0" }, "Kubeadm", "instanceStore", /AL2023 or Bottlerocket, and the class has Kubeadm/],
  ])("refuses %j under %s", async (fields, bootstrapType, field, message) => {
    await expect(setUp().classOf(fields, bootstrapType)).rejects.toMatchObject({
      code: "InvalidArgument",
      field,
      message: expect.stringMatching(message),
    });
  });

  it.each([
    "alias:al2023",
    "alias:al2@latest",
    "alias:al2023@1.2.3",
    "alias:al2023@latest/../x",
    "alias:bottlerocket@",
  ])("%s is no alias", (image) => {
    expect(() => setUp().driver.specSchema.parse({ image })).toThrow(/such as alias:al2023@latest/);
  });
});
