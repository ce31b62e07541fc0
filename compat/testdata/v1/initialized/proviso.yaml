# The servers behind Proviso. After a change, restart the client.
# ${NAME} comes from the environment, or else from the file that "secrets" names.
version: 1
policy: policy.yaml
secrets: ".proviso/secrets.yaml"
servers:
  bank:
    url: "@PEERS@/bank"
    headers:
      Authorization: "Bearer ${BANK__AUTHORIZATION}"
  host: {door: hook} # the coding agents' own tools
