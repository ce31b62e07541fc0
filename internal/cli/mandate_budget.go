package cli

import (
	"fmt"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/gateway"
)

func parseBudget(text string) (client.Budget, error) {
	b, err := gateway.ParseBudget(text)
	budget := client.Budget{Sum: b.Sum, Tokens: b.Tokens, Reviews: b.Reviews, Limit: b.Limit, Seconds: b.Seconds}
	for _, glob := range b.Tools {
		budget.Tools = append(budget.Tools, glob.String())
	}
	return budget, err
}

func describeBudget(b client.Budget) string {
	tools, _ := tool.ParseGlobs(b.Tools...) // the gateway has parsed them already
	return fmt.Sprintf("%s; %s used", mandate.Budget{Tools: tools, Sum: b.Sum, Tokens: b.Tokens, Reviews: b.Reviews, Limit: b.Limit, Seconds: b.Seconds}, b.Used)
}
