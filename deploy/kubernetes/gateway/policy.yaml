# An agent runs Deployments, within the replicas that a namespace's tier allows.
# The tier is in the ConfigMap "limits", which no rule lets the agent write.
version: 1

facts:
  limits:
    from: [kube/limits]
    key: args.namespace
    max_age: 1m
    fetch: {args: '{"namespace": key}'}
    fields:
      tier: {read: result.data.tier, values: [strict, lax], swaps: all}
    doubt: {faults: 1} # the ConfigMap may be out of date

tables:
  replicas: {strict: 3, lax: 10}

rules:
  - name: look-ups
    tools: [kube/limits]
    allow: true
  - name: within-the-tier
    tools: [cluster/deployments.apps/create, cluster/deployments.apps/update] # so also patch, apply and scale
    needs: {limits: args.namespace}
    allow: args.replicas <= tables.replicas[limits.tier]
  - name: restarts
    tools: [cluster/pods/delete, cluster/pods/eviction]
    allow: true
  - name: ask-first
    tools: [cluster/deployments.apps/delete, cluster/pods/exec, cluster/secrets/*]
    review: true
