package compat

import (
	"crypto/sha256"
	"fmt"
	"go/constant"
	"go/types"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/purity"
	migrations "github.com/proviso-gate/proviso/internal/driver/store/schema"
)

// abiSurface is what modules are compiled against, and what certificates name.
func abiSurface(*testing.T) []string {
	lines := []string{"export " + purity.ExportMemory, "export " + purity.ExportPlan, "export " + purity.ExportInitialize}
	for _, f := range purity.Functions() {
		lines = append(lines, "import "+f.String())
	}
	return lines
}

// wordSurface is the words that programs branch on and ledgers hold, where no schema lists them.
func wordSurface(t *testing.T) (lines []string) {
	kinds := []string{"action.Category", "action.Code", "action.Door", "action.Outcome", "action.State", "ledger.Kind", "report.Disposition", "report.Status"}
	for _, pkg := range load(t, "internal/core/action", "internal/core/ledger", "internal/core/report") {
		for _, name := range pkg.Scope().Names() {
			if c, is := pkg.Scope().Lookup(name).(*types.Const); is && c.Exported() {
				if kind := types.TypeString(c.Type(), (*types.Package).Name); slices.Contains(kinds, kind) {
					lines = append(lines, kind+" "+constant.StringVal(c.Val()))
				}
			}
		}
	}
	return lines
}

var sqlComment = regexp.MustCompile(`--.*`)

// migrationSurface has a digest of each migration. One that was edited would leave
// old databases and new ones with different tables.
func migrationSurface(*testing.T) (lines []string) {
	for _, file := range must(fs.ReadDir(migrations.Migrations, ".")) {
		words := strings.Fields(sqlComment.ReplaceAllString(string(must(fs.ReadFile(migrations.Migrations, file.Name()))), ""))
		lines = append(lines, fmt.Sprintf("%s %.8x", file.Name(), sha256.Sum256([]byte(strings.Join(words, " ")))))
	}
	return lines
}
