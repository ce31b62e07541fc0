# The values of the variables in proviso.yaml. Keep this file private.
BANK__AUTHORIZATION: "test-bank-secret"
