# A patch for Argo CD's ConfigMap:
#   kubectl patch configmap argocd-cm -n argocd --patch-file argocd-health.yaml
# One script serves every kind, because all of them follow kstatus.
data:
  resource.customizations.health.stagger.dev_Context: &health |
    local status = obj.status or {}
    if status.conditions == nil or (status.observedGeneration or 0) < (obj.metadata.generation or 0) then
      return {status = "Progressing", message = "Waiting for Stagger to see the last edit"}
    end

    local holds, ready = {}, nil
    for _, condition in ipairs(status.conditions) do
      if condition.status == "True" then
        holds[condition.type] = condition
      end
      if condition.type == "Ready" then
        ready = condition
      end
    end

    if holds.Stalled then
      return {status = "Degraded", message = holds.Stalled.message}
    end
    -- A closed window is routine. Calling it Suspended would hold up a sync wave until it opens.
    if holds.Paused and holds.Paused.reason == "WindowClosed" and holds.Ready then
      return {status = "Healthy", message = holds.Paused.message}
    end
    local held = holds.Paused or holds.Suspended
    if held then
      return {status = "Suspended", message = held.message}
    end
    -- A sleeping controller starts as soon as a sync creates or changes one of its objects.
    if holds.Sleeping and holds.Ready then
      return {status = "Healthy", message = "Sleeping: " .. holds.Sleeping.message}
    end
    if holds.Ready then
      return {status = "Healthy", message = holds.Ready.message}
    end
    return {status = "Progressing", message = ready and ready.message or ""}
  resource.customizations.health.stagger.dev_ControllerClass: *health
  resource.customizations.health.stagger.dev_ReconcileWindow: *health
  resource.customizations.health.stagger.dev_ClusterReconcileWindow: *health
