package lab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// lookAhead bounds the bytes of rows that are read early, to learn the decimal mark.
const lookAhead = 4 << 20

// column is a value that is wanted of each row.
type column struct {
	name     string             // in full, as in risk.score
	alias    string             // a shorter name that will do, or ""
	field    *policy.InputField // nil where the cell's look decides its type
	optional bool

	at       int // in the row; -1 for one that is set, or absent
	constant string
}

// table is a sheet with its columns found.
type table struct {
	*sheet
	numerals
	wanted []*column
	ahead  []row
	err    error // met while looking ahead
}

// fold makes "Risk Score" the same name as risk.score.
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(" ._-\u00a0", r) }), "_")
}

func (c *column) answersTo(heading string) bool {
	return heading != "" && (fold(heading) == fold(c.name) || fold(heading) == fold(c.alias))
}

// newTable finds the wanted columns. More may turn a heading into a further one.
func newTable(in *bufio.Reader, f Format, wanted []*column, more func(heading string) *column) (*table, error) {
	s, err := newSheet(in, func(heading string) bool {
		for _, renamed := range f.Columns {
			if fold(renamed) == fold(heading) {
				return true
			}
		}
		return more(heading) != nil || slices.ContainsFunc(wanted, func(c *column) bool { return c.answersTo(heading) })
	})
	if err != nil {
		return nil, err
	}
	t := &table{sheet: s, wanted: wanted, numerals: numerals{mark: f.Decimal, plain: s.comma == ','}}
	for _, name := range slices.Concat(f.names(), s.columns) {
		if c := more(name); c != nil && !slices.ContainsFunc(t.wanted, func(w *column) bool { return w.answersTo(name) }) {
			t.wanted = append(t.wanted, c)
		}
	}
	for _, name := range f.names() {
		if !slices.ContainsFunc(t.wanted, func(c *column) bool { return c.answersTo(name) }) {
			return nil, fmt.Errorf("nothing is called %.80q; %s", name, yamlfile.Suggest(name, each(t.wanted, func(c *column) string { return c.name })))
		}
	}
	for _, c := range t.wanted {
		if err := t.find(c, f); err != nil {
			return nil, err
		}
	}
	t.wanted = slices.DeleteFunc(t.wanted, func(c *column) bool { return c.at < 0 && c.constant == "" })
	t.learnMark()
	return t, nil
}

func (t *table) find(c *column, f Format) error {
	c.at = -1
	sought := *c
	for _, name := range f.names() {
		if value, set := f.Set[name]; set && c.answersTo(name) {
			c.constant = value
			return nil
		} else if c.answersTo(name) {
			sought = column{name: f.Columns[name]}
		}
	}
	for i, heading := range t.columns {
		if !sought.answersTo(heading) {
			continue
		}
		if c.at >= 0 {
			return fmt.Errorf("the columns %.80q and %.80q could both be %s; rename one", t.columns[c.at], heading, c.name)
		}
		c.at = i
	}
	if c.at < 0 && !sought.optional {
		return fmt.Errorf("it has no column %.80q, only %.400q; name one with --column %s=HEADING, or give all rows one value with --set %[3]s=VALUE",
			sought.name, strings.Join(t.columns, ", "), c.name)
	}
	return nil
}

func (t *table) learnMark() {
	for size := 0; t.mark == 0 && size < lookAhead; {
		var r row
		if r, t.err = t.sheet.next(); t.err != nil {
			return
		}
		t.ahead = append(t.ahead, row{r.line, slices.Clone(r.cells)})
		for _, c := range t.wanted {
			if c.at >= 0 && (c.field == nil || isNumeric(c.field)) {
				t.learn(r.cells[c.at])
			}
		}
		for _, cell := range r.cells {
			size += len(cell) + 16
		}
	}
}

// next fills in a value for each wanted column, nil for an empty cell, and
// returns the row's line. It ends with io.EOF.
func (t *table) next(values []any) (line int, err error) {
	var r row
	if len(t.ahead) > 0 {
		r, t.ahead = t.ahead[0], t.ahead[1:]
	} else if t.err != nil {
		return 0, t.err
	} else if r, err = t.sheet.next(); err != nil {
		return 0, err
	}
	for i, c := range t.wanted {
		cell, numerals := c.constant, &numerals{mark: '.'}
		if c.at >= 0 {
			cell, numerals = r.cells[c.at], &t.numerals
		}
		if values[i], err = c.value(cell, numerals); err != nil {
			return 0, fmt.Errorf("line %d: %s is %.80q, which %w", r.line, c.name, cell, err)
		}
	}
	return r.line, nil
}

func isNumeric(f *policy.InputField) bool {
	return f.Type == "number" || f.Type == "integer" || f.Type == "decimal"
}

var (
	truths     = map[string]bool{"true": true, "false": false, "yes": true, "no": false, "1": true, "0": false, "1.0": true, "0.0": false}
	blanks     = []string{"na", "n/a", "#n/a", "nan", "null", "none", "-"}
	identifier = regexp.MustCompile(`^(0\d|\+)[\d ]*$`) // an account or a telephone, which a number would spoil
)

// value returns a cell as strictjson would give it.
func (c *column) value(cell string, n *numerals) (any, error) {
	switch {
	case cell == "":
		return nil, nil
	case !utf8.ValidString(cell):
		return nil, errors.New("is not UTF-8; save the file as CSV UTF-8")
	case c.field == nil:
		return untyped(cell, n)
	case isNumeric(c.field):
		number, err := n.read(cell)
		if err != nil && slices.Contains(blanks, strings.ToLower(cell)) {
			return nil, nil
		}
		return number, err
	case c.field.Type == "bool":
		if truth, ok := truths[strings.ToLower(cell)]; ok {
			return truth, nil
		}
		return nil, errors.New("is neither true nor false")
	case c.field.Type == "list":
		if list, err := strictjson.Parse([]byte(cell)); err == nil {
			return list, nil
		}
		return nil, errors.New(`is no list; write one as in ["a", "b"]`)
	case c.field.Type == "label":
		if i := slices.Index(c.field.Values, cell); i >= 0 {
			return c.field.Labels[i], nil
		}
		if v, err := untyped(cell, n); err == nil {
			return v, nil // TRUE or 1.0, perhaps; the policy will say
		}
	}
	return cell, nil
}

// untyped reads a cell by its look. Quotes within the cell keep it text.
func untyped(cell string, n *numerals) (any, error) {
	switch {
	case strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false"):
		return len(cell) == len("true"), nil
	case strings.IndexByte(`[{"`, cell[0]) >= 0:
		if v, err := strictjson.Parse([]byte(cell)); err == nil {
			return v, nil
		}
	case strings.ContainsAny(cell, "0123456789") && (cell[0] != '0' && cell[0] != '+' || !identifier.MatchString(cell)):
		if number, err := n.read(cell); !errors.Is(err, errNoNumber) {
			return number, err
		}
	}
	return cell, nil
}

func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// done turns the end of the input into no error.
func done(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
