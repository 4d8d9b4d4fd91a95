# The control plane of a kubeadm cluster. See docs/control-plane.md.
apiVersion: drover.io/v1
kind: MachineClass
metadata:
  name: control-plane
spec:
  provider: aws
  providerSpec:
    image: ami-00000000000000001 # has kubeadm, the kubelet, a container runtime and the SSM agent
    instanceTypes: [m6i.large]
    instanceProfile: nodes
    subnets:
      - type: Filters
        filters: [{ name: "tag:drover.io/discovery", values: [nodes] }]
    securityGroups:
      - type: Filters
        filters: [{ name: "tag:drover.io/discovery", values: [nodes] }]
  bootstrap:
    type: Kubeadm
---
apiVersion: drover.io/v1
kind: ControlPlaneMachineSet
metadata:
  name: cluster
spec:
  state: Inactive # read its conditions first, then make it Active
  replicas: 3
  strategy:
    type: RollingUpdate
  etcd:
    management: Kubeadm
  selector:
    matchLabels: { role: control-plane }
  template:
    machineType: machines_v1_drover_io
    machines_v1_drover_io:
      failureDomains:
        platform: AWS
        aws:
          - placement: { availabilityZone: us-east-1a }
          - placement: { availabilityZone: us-east-1b }
          - placement: { availabilityZone: us-east-1c }
      metadata:
        labels: { role: control-plane }
      spec:
        classRef: { name: control-plane }
