name: drover
account: "111111111111"
region: us-east-1

clusters:
  - name: factory
    account: "222222222222"
    region: eu-west-1
    access: { eks: { name: factory } }
    nodeRoles: [nodes]
    providers:
      - aws
      - { name: warm-pool, config: { restSeconds: 300 } }
