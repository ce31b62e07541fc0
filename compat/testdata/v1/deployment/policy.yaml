version: 1
facts:
  risk:
    from: [bank/credit_check, bank/sanctions_screen]
    require: any
    key: args.customer
    max_age: 1d
    spent_by: [bank/pay]
    fields:
      source: {read: tool, values: [credit_check, sanctions_screen], swaps: all}
      score:  {read: result.score, range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
tables:
  limit: {credit_check: 0.60, sanctions_screen: 0.52}
rules:
  - name: harmless
    tools: [bank/credit_check, bank/sanctions_screen, tracker/*, notes/*, model/chat, laptop/*, shop/*, executors/*, proviso/*]
    allow: true
  - name: low-risk-payments
    tools: [bank/pay]
    needs: {risk: args.customer}
    allow: risk.score <= tables.limit[risk.source] && args.amount <= 5000
  - {name: positive-amounts, tools: [bank/pay], deny: args.amount <= 0}
  - {name: new-payees, tools: [bank/add_payee], review: true}
  - name: wires
    tools: [bank/wire]
    needs: {risk: args.customer}
    allow: {rego: limits.rego, data: limits.json, query: data.limits.allow}
  - name: deposits
    tools: [bank/deposit]
    allow: {table: deposits.json, when: args.amount <= output.limit}
  - name: refunds
    tools: [bank/refund]
    needs: {risk: args.customer}
    allow: {model: risk.model.json}
    monitor: {rate: 0.01}
  - name: loans
    tools: [bank/lend]
    needs: {risk: args.customer}
    allow: {model: risk.model.json}
    smooth: {horizon: 1000, noise: 0.5}
