# Teaches Argo CD the health of Drover's resources:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-health.yaml
data:
  resource.customizations.health.drover.io_MachineClass: &health |
    local annotations = obj.metadata.annotations or {}
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end
    local function health(word, name)
      return { status = word, message = conditions[name] and conditions[name].message or "" }
    end

    for _, switch in ipairs({ "drover.io/released", "drover.io/paused" }) do
      local value = annotations[switch]
      if value ~= nil and value ~= "false" and value ~= "False" and value ~= "FALSE" then
        return { status = "Suspended", message = "It has the annotation " .. switch }
      end
    end
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Drover to see the latest change" }
    end
    if holds("Stalled") then return health("Degraded", "Stalled") end
    if holds("Degraded") then return health("Degraded", "Degraded") end
    if status.phase == "Failed" or status.phase == "Unhealthy" then return health("Degraded", "Ready") end
    if holds("RolloutHeld") then return health("Suspended", "RolloutHeld") end
    if obj.spec.state == "Inactive" then return { status = "Suspended", message = "Its spec.state is Inactive" } end
    if status.upgrade ~= nil and status.upgrade.state == "InProgress" then
      return { status = "Progressing", message = status.upgrade.message }
    end
    return health(holds("Ready") and "Healthy" or "Progressing", "Ready")
  resource.customizations.health.drover.io_MachineDeployment: *health
  resource.customizations.health.drover.io_MachinePool: *health
  resource.customizations.health.drover.io_MachineSet: *health
  resource.customizations.health.drover.io_Machine: *health
  resource.customizations.health.drover.io_ControlPlaneMachineSet: *health
  resource.customizations.health.drover.io_DisruptionPolicy: *health
