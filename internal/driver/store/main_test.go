package store_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/proviso-gate/proviso/internal/testenv/pgtest"
)

// onPostgres is set during the second run of the tests.
var onPostgres bool

// TestMain runs every test on each database, unless [pgtest.Variable] names one.
func TestMain(m *testing.M) {
	status := 0
	for _, database := range []string{"sqlite", "postgres"} {
		if only := os.Getenv(pgtest.Variable); only == "" || only == database {
			fmt.Println("database:", database)
			onPostgres = database == "postgres"
			status = max(status, m.Run())
		}
	}
	os.Exit(status)
}
