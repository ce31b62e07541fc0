# For --audit-policy-file. The gateway learns from these events what became of each write.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - level: None
    verbs: [list, watch] # not get, which an exec may be
  - level: Metadata
    userGroups: ["system:serviceaccounts:proviso-agents"]
