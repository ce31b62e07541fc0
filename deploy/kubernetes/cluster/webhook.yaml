apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: proviso
webhooks:
  - name: agents.proviso.internal
    clientConfig:
      url: https://proviso.example.com/admission/cluster # "cluster" is the server's name in proviso.yaml
      # caBundle: BASE64
    admissionReviewVersions: [v1]
    rules:
      - operations: ["*"] # with CONNECT, which is exec, attach, port-forward and proxy
        apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*/*"] # a plain * would leave out the subresources, such as scale
        scope: "*"
    # The API server tests these itself, so nobody else depends on the gateway. Add no
    # namespaceSelector or objectSelector: an agent could choose to fall outside it.
    matchConditions:
      - name: agents # as the server's agents in proviso.yaml
        expression: request.userInfo.username.startsWith("system:serviceaccount:proviso-agents:")
      - name: not-a-question-about-itself # kubectl auth can-i and whoami, which store nothing
        expression: >-
          !(request.resource.group in ["authentication.k8s.io", "authorization.k8s.io"] &&
          request.resource.resource.startsWith("selfsubject"))
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30 # the most there is; a request is held for a reviewer for all but 3 of them
