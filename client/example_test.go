package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/proviso-gate/proviso/client"
)

// An operator grants a mandate with a budget, and its agent proposes two payments.
func Example() {
	url, adminToken, stop := startGateway() // as `proviso serve` and `proviso operator add` would
	defer stop()
	ctx := context.Background()

	operator, err := client.NewOperator(client.Config{URL: url, Token: adminToken})
	if err != nil {
		log.Panic(err)
	}
	mandate, err := operator.Grant(ctx, client.Terms{
		Name:    "refunds",
		Tools:   []string{"bank/pay"},
		Budgets: []client.Budget{{Sum: "amount", Limit: "100"}},
	})
	if err != nil {
		log.Panic(err)
	}

	agent, err := client.NewAgent(client.Config{URL: url, Token: mandate.Token})
	if err != nil {
		log.Panic(err)
	}
	for _, key := range []string{"refund-17", "refund-18"} {
		action, err := agent.Propose(ctx, client.Proposal{
			Tool: "bank/pay",
			Args: json.RawMessage(`{"amount": 60}`),
			Key:  key, // so that proposing it again cannot pay again
			Wait: time.Minute,
		})
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s: %s %q\n", key, action.State, action.Code)
	}
	// Output:
	// refund-17: applied ""
	// refund-18: refused "budget_exhausted"
}
