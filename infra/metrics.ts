import { Metric, type MetricOptions } from "aws-cdk-lib/aws-cloudwatch";
import { METRIC_NAMESPACE } from "../lib/hosting/settings.ts";
import type { MetricName } from "../lib/runtime/host.ts";
import { functionNameOf } from "./topology.ts";

export const droverMetric = (installation: string, metricName: MetricName, options?: MetricOptions): Metric =>
  new Metric({
    namespace: METRIC_NAMESPACE,
    metricName,
    dimensionsMap: { service: installation },
    statistic: "Sum",
    ...options,
  });

export const queueMetric = (QueueName: string, metricName: string, options?: MetricOptions): Metric =>
  new Metric({ namespace: "AWS/SQS", metricName, dimensionsMap: { QueueName }, statistic: "Maximum", ...options });

export const functionMetric = (
  installation: string,
  name: string,
  metricName: string,
  options?: MetricOptions,
): Metric =>
  new Metric({
    namespace: "AWS/Lambda",
    metricName,
    dimensionsMap: { FunctionName: functionNameOf(installation, name) },
    statistic: "Sum",
    ...options,
  });
