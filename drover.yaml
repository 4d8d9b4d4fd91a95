# yaml-language-server: $schema=./drover.schema.json
# Put your own account, region and clusters here. docs/configuration.md has every field.
name: drover
account: "111111111111"
region: us-east-1

clusters:
  - name: demo
    account: "111111111111"
    region: us-east-1
    access: { eks: { name: demo } }
    nodeRoles: [nodes]
