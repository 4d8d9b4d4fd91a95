import type { KubeObject } from "../../../lib/api/common.ts";
import type { Instance } from "../../aws/instance.ts";
import type { Collection } from "../../kube/index.ts";
import type { Fields } from "../../kube/objects.ts";
import type { Incident, Stage } from "./stage.ts";

// Each makes an incident that picks what it befalls.

export const toInstance =
  (
    act: (stage: Stage, instance: Instance) => void,
    fits: (instance: Instance, stage: Stage) => boolean = () => true,
  ): Incident =>
  (stage) => {
    const candidates = stage.cluster
      .instances()
      .filter((each) => each.state === "running" && !each.warning && fits(each, stage));
    if (candidates.length === 0) return undefined;
    const instance = stage.dice.pick(candidates);
    act(stage, instance);
    return instance.id;
  };

export type Objects = Pick<Collection<KubeObject>, "list" | "get" | "patch" | "delete">;

export const toObject =
  (
    kind: "machines" | "sets" | "deployments" | "classes" | "launches" | "nodes" | "policies",
    act: (objects: Objects, name: string, stage: Stage) => string | undefined,
  ): Incident =>
  (stage) => {
    const objects: Objects = stage.cluster[kind];
    if (objects.list().length === 0) return undefined;
    const { name } = stage.dice.pick(objects.list()).metadata;
    return `${name} ${act(objects, name, stage) ?? ""}`;
  };

export const editing = (kind: "deployments" | "classes", specOf: (stage: Stage) => Fields): Incident =>
  toObject(kind, (objects, name, stage) => {
    const spec = specOf(stage);
    objects.patch(name, { spec });
    return JSON.stringify(spec);
  });
