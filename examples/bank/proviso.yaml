# The deployment that the manual's transcripts use. Its one server is the demo's
# bank, which moves pretend money and writes each payment to payments.jsonl.
version: 1
servers:
  bank:
    command: proviso
    args: [demo, bank, payments.jsonl]
    idempotent: [credit_check, sanctions_screen]
