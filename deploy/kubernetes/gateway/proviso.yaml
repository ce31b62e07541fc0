version: 1
listen: :443
public_url: https://proviso.example.com
tls: {cert: gateway.crt, key: gateway.key}
servers:
  cluster:
    door: admission
    enforcers: [apiserver]
    issuer: https://kubernetes.default.svc.cluster.local
  # The same cluster as the gateway reads it, for facts.
  kube:
    base_url: https://kubernetes.example.com
    headers: {Authorization: "Bearer ${KUBE_TOKEN}"}
    idempotent: ["*"]
    operations:
      limits: {method: GET, path: "/api/v1/namespaces/{namespace}/configmaps/limits"}
