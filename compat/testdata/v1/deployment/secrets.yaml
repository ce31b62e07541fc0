BANK_KEY: "test-bank-secret"
PAGER_SECRET: "whsec_dGVzdC1zZWNyZXQtdGVzdC1zZWNyZXQtdGVzdC1zZWM="
PEERS: "@PEERS@"
