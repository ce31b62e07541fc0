version: 1
keys:
  theirs: {role: certifier, key: "ed25519:OCq3JqIpnNWHVxZb3HMurHRl_aaHbH1Nvbcx524r44g"}
  host: {role: environment, key: "ed25519:hgWBgvGLl9cx7WkvCkMeKDvh8gPcnePeWixL3dCh1xc"}
