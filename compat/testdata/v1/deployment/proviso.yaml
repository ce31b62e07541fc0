version: 1
state: state
secrets: secrets.yaml
public_url: https://gateway.example
review: {hold: 0s, expires: 24h}
agent_issuers: [{issuer: "https://login.example"}]
servers:
  bank:
    url: ${PEERS}/bank
    headers: {Authorization: "Bearer ${BANK_KEY}"}
    idempotent: [credit_check]
  tracker: {url: "${PEERS}/tracker"}
  notes:
    base_url: ${PEERS}
    operations:
      add: {method: POST, path: /notes}
  model: {api: openai, base_url: "${PEERS}", model: small}
  laptop: {door: hook}
  shop: {door: authzen, enforcers: [edge]}
executors:
  payroll: {module: payroll.wasm, tools: [bank/*], budgets: ["calls=10"]}
  sampler: {module: sampler.wasm, tools: ["*"]}
  native: {tier: 2, command: ./native.exe}
sources:
  jobs: {url: "${PEERS}/jobs", lag: 10ms, owner: platform}
exclusions: [Mail that was already sent]
receivers:
  pager: {webhook: "${PEERS}/pager", secret: "${PAGER_SECRET}", events: [mandate.revoked]}
  edge: {signals: "${PEERS}/signals", audience: edge.example, enforcer: edge}
