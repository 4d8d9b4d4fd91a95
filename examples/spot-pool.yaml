# Pending pods get the cheapest spot machines that fit, and on-demand ones when there is no spot.
apiVersion: drover.io/v1
kind: MachineClass
metadata:
  name: spot
spec:
  provider: aws
  providerSpec:
    image: alias:al2023@latest
    capacityType: SpotWithFallback
    instanceProfile: nodes
    subnets:
      - type: Filters
        filters: [{ name: "tag:drover.io/discovery", values: [nodes] }]
    securityGroups:
      - type: Filters
        filters: [{ name: "tag:drover.io/discovery", values: [nodes] }]
  bootstrap:
    type: AL2023
---
apiVersion: drover.io/v1
kind: MachinePool
metadata:
  name: spot
spec:
  template:
    spec:
      classRef: { name: spot }
  requirements:
    - { key: kubernetes.io/arch, operator: In, values: [amd64] }
    - { key: drover.io/instance-category, operator: In, values: [c, m, r] }
  limits: { cpu: "100" }
