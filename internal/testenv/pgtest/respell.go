package pgtest

import (
	"regexp"
	"strconv"
)

var spellings = []struct {
	sqlite   *regexp.Regexp
	postgres string
}{
	{regexp.MustCompile(`(?s)CREATE TRIGGER (\w+) (BEFORE \w+ ON \w+)\s+BEGIN SELECT raise\(\w+, ('[^']*')\); END`),
		`CREATE FUNCTION fail_$1() RETURNS trigger LANGUAGE plpgsql AS $$$$BEGIN RAISE $3; END$$$$; CREATE TRIGGER fail_$1 $2 FOR EACH ROW EXECUTE FUNCTION fail_$1()`},
	{regexp.MustCompile(`DROP TRIGGER (\w+)`), `DROP FUNCTION fail_$1 CASCADE`},
	{regexp.MustCompile(`\bx'(\w*)'`), `decode('$1', 'hex')`},
	{regexp.MustCompile(`zeroblob\((\d+)\)`), `decode(repeat('00', $1), 'hex')`},
	{regexp.MustCompile(`\bchar\(`), `chr(`},
	{regexp.MustCompile(`instr\((\w+), (.*) AS BLOB\)\)`), `position($2 AS BYTEA) IN $1)`},
	{regexp.MustCompile(`\bAS BLOB\b`), `AS BYTEA`},
}

var parameter = regexp.MustCompile(`\?`)

// Respell turns the SQL with which a test damages a SQLite file into PostgreSQL's:
// ? parameters, bytes, and triggers that fail.
func Respell(query string) string {
	for _, s := range spellings {
		query = s.sqlite.ReplaceAllString(query, s.postgres)
	}
	n := 0
	return parameter.ReplaceAllStringFunc(query, func(string) string {
		n++
		return "$" + strconv.Itoa(n)
	})
}
