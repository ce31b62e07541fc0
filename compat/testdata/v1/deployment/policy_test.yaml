version: 1
cases:
  - name: both a little off
    tool: bank/pay
    args: {customer: acme, amount: 40}
    facts: {risk: {source: credit_check, score: 0.46}}
    verdict: review
    category: joint
  - name: a look-up that has grown stale
    tool: bank/pay
    args: {customer: acme, amount: 40}
    after: {tool: bank/credit_check, args: {customer: acme}, result: {score: 0.1}, ago: 2d}
    verdict: deny
    rule: low-risk-payments
