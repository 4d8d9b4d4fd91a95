import type { Path, Problem } from "../../config/problems.ts";
import type { JsonObject } from "../../kube/merge-patch.ts";

/**
 * In a family's name, the letter after the generation is the processor's: g for Graviton, i for Intel, a for AMD. The
 * families that have no such letter are listed. Any other is unknown, and only EC2 can say.
 */
const FAMILIES: [architecture: string, RegExp][] = [
  ["arm64", /^((c|g|hpc|i|im|is|m|r|t|x)\dg[a-z]*|a1|p6e-gb200)$/],
  ["x86_64", /^((c|g|hpc|i|m|r|t|u|x)\d[ia][a-z]*(-flex|-\d+tb)?|u-\d+tb1)$/],
  ["x86_64", /^([cmr][1-5](b|d|dn|n|zn)?|t[1-3]|d[23]|d3en|h1|i[23]|i3en|x1e?|z1d|f[12]|vt1)$/],
  [
    "x86_64",
    /^(g[235-7]|g3s|g4dn|g6[ef]|g7e|gr6f?|p[235]|p3dn|p4de?|p5en?|p6-b[23]00|dl1|dl2q|inf[12]|trn1n?|trn2u?)$/,
  ],
];

export const architectureOf = (instanceType: string): string | undefined =>
  FAMILIES.find(([, pattern]) => pattern.test(instanceType.split(".")[0] ?? ""))?.[0];

/** Of the providerSpec that is at `path`. */
export function mixedArchitectures({ image, instanceTypes }: JsonObject, path: Path): Problem[] {
  if (String(image).startsWith("alias:")) return [];
  const types = Array.isArray(instanceTypes) ? instanceTypes.map(String) : [];
  const [x86, arm] = ["x86_64", "arm64"].map((each) => types.find((type) => architectureOf(type) === each));
  if (!x86 || !arm) return [];
  return [
    {
      path: [...path, "instanceTypes"],
      message: `mixes architectures: ${x86} is x86_64 and ${arm} is arm64`,
      remedy: "an image boots only one of them: make a class for each, or use an alias such as alias:al2023@latest",
    },
  ];
}
