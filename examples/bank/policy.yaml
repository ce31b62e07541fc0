# An agent pays customers whose risk is low. The score may be 0.10 off, and the
# two look-ups may have been mixed up.
version: 1
facts:
  risk:
    from: [bank/credit_check, bank/sanctions_screen]
    require: any                # either look-up will do
    key: args.customer          # what the fact is about
    max_age: 5m
    spent_by: [bank/pay]        # one look-up justifies one payment
    fields:
      source: {read: tool, values: [credit_check, sanctions_screen], swaps: all}
      score:  {read: result.score, range: [0, 1]}
    doubt: {faults: 1, drift: 0.10}
tables:
  limit: {credit_check: 0.60, sanctions_screen: 0.52}
rules:
  - name: look-ups
    tools: [bank/credit_check, bank/sanctions_screen]
    allow: true
  - name: low-risk-payments
    tools: [bank/pay]
    needs: {risk: args.customer}
    allow: risk.score <= tables.limit[risk.source] && args.amount <= 5000
  - name: positive-amounts
    tools: [bank/pay]
    deny: args.amount <= 0
