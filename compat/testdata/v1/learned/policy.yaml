version: 1
facts:
  risk:
    fields:
      source: {values: [credit_check, sanctions_screen], swaps: all}
      score:  {range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
rules:
  - {name: learned, tools: [bank/pay], needs: [risk], allow: {model: trained.model.json}}
