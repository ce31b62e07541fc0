version: 1
keys:
  theirs: {role: certifier, key: "ed25519:dJ-xHiV23iSDJJL88KR9HWziSddFf83wtFQ4jnESCmU"}
  host: {role: environment, key: "ed25519:bln3nLQsN0B7L5QRQx0g_nQI5ft_xmfGDKk3D-eW8UY"}
