# Every service account of this namespace is an agent, and can write nothing
# without a mandate. Give each its rights with RBAC as usual: Proviso only narrows them.
apiVersion: v1
kind: Namespace
metadata:
  name: proviso-agents
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: proviso-agents
---
# The gateway's own account, with which it fetches the facts in gateway/policy.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: proviso
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
  namespace: proviso
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proviso-facts
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [limits]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: proviso-facts
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: proviso-facts
subjects:
  - kind: ServiceAccount
    name: gateway
    namespace: proviso
