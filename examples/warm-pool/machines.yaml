apiVersion: drover.io/v1
kind: MachineClass
metadata:
  name: warm
spec:
  provider: warm-pool
  providerSpec:
    pool: blue
---
apiVersion: drover.io/v1
kind: MachineDeployment
metadata:
  name: burst
spec:
  replicas: 2
  selector:
    matchLabels: { pool: burst }
  template:
    metadata:
      labels: { pool: burst }
    spec:
      classRef: { name: warm, provider: warm-pool }
