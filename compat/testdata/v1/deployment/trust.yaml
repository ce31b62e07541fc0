version: 1
tier: 2
keys:
  ours: {role: certifier, key: "ed25519:dJ-xHiV23iSDJJL88KR9HWziSddFf83wtFQ4jnESCmU"}
