version: 1
tier: 2
keys:
  ours: {role: certifier, key: "ed25519:OCq3JqIpnNWHVxZb3HMurHRl_aaHbH1Nvbcx524r44g"}
