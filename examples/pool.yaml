# Pending pods get the cheapest machines that fit them. See docs/pools.md.
apiVersion: drover.io/v1
kind: MachineClass
metadata:
  name: any
spec:
  provider: aws
  providerSpec:
    # No instanceTypes: the pool chooses them, and the alias has an image for each.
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
  name: general
spec:
  template:
    spec:
      classRef: { name: any }
  requirements:
    - { key: drover.io/instance-category, operator: In, values: [c, m, r] }
    - { key: kubernetes.io/arch, operator: In, values: [amd64] }
    - { key: drover.io/instance-cpu, operator: Lt, values: ["33"] }
  limits: { cpu: 200, hourlyCost: 10 }
  maxAge: 720h
