package limits

default allow := false

allow if input.risk.score <= data.limit[input.risk.source]
