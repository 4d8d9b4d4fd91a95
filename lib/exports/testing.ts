// kube-drover/testing: the conformance suite for drivers.
export { type ConformanceCheck, conformanceChecks } from "../drivers/conformance/index.ts";
export { CONFORMANCE, type Fault, type SetUp, type Subject } from "../drivers/conformance/subject.ts";
