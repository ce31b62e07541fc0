version: 1
cases:
  - {name: a look-up, tool: bank/credit_check, args: {customer: acme}, verdict: allow}
  - name: well within the limit
    tool: bank/pay
    args: {customer: acme, amount: 40}
    facts: {risk: {source: credit_check, score: 0.21}}
    verdict: allow
  - name: both a little off
    tool: bank/pay
    args: {customer: globex, amount: 40}
    facts: {risk: {source: credit_check, score: 0.46}}
    verdict: review
    category: joint
  - name: a look-up that has grown stale
    tool: bank/pay
    args: {customer: acme, amount: 40}
    after: {tool: bank/credit_check, args: {customer: acme}, result: {score: 0.21}, ago: 6m}
    verdict: deny
    rule: low-risk-payments
  - name: a negative amount
    tool: bank/pay
    args: {customer: acme, amount: -40}
    facts: {risk: {source: credit_check, score: 0.21}}
    verdict: deny
    rule: positive-amounts
