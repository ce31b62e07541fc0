package lab

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proviso-gate/proviso/internal/core/mandate"
	"github.com/proviso-gate/proviso/internal/core/policy"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/tool"
)

// Record is a call with its facts, as [policy.Policy.Given] takes them.
type Record struct {
	Line  int // or the index, in a ledger
	Call  policy.Call
	Facts map[string]any
	Doubt map[string]policy.WhatIf
	Extra []any          // by [Format.Extra], as strictjson gives values; nil where one is empty
	Truth map[string]any // the facts as they really were, under [Format.Truth]
	// Recalled is set for a ledger. It has the facts' ages and every observation,
	// where Facts has one of each.
	Recalled *policy.Facts
}

func (r *Record) place() string {
	if r.Recalled != nil {
		return fmt.Sprintf("entry %d", r.Line)
	}
	return fmt.Sprintf("line %d", r.Line)
}

// given returns the record's facts, and saves work by overwriting those in last.
func (r *Record) given(p *policy.Policy, last *policy.Facts) (_ policy.Facts, err error) {
	switch {
	case r.Recalled != nil:
		return *r.Recalled, nil
	case len(r.Doubt) > 0:
		return p.Given(r.Call.Tool, r.Facts, r.Doubt)
	}
	*last, err = p.Regiven(*last, &r.Call, r.Facts)
	return *last, err
}

// Records hands records to visit, one at a time, until it fails. Each lasts only
// until visit returns: its maps are used again.
type Records func(visit func(*Record) error) error

// Format says how to read a file of records. The zero value suits most.
type Format struct {
	// Tool is that of records which name none; others are passed over. Without
	// it, they are of the only tool whose rules need a fact.
	Tool    tool.Name
	Columns map[string]string // CSV: the heading for a name such as risk.score, where they differ
	Set     map[string]string // CSV: one value for all rows
	Decimal byte              // CSV: '.' or ','; 0 lets the numbers show it
	Extra   []string          // further columns, or keys of a line, such as an outcome
	Truth   bool              // also read columns such as true.risk.score, or a line's key "true"
	Now     time.Time         // for records that give none
}

func (f Format) names() []string {
	return slices.Concat(slices.Sorted(maps.Keys(f.Columns)), slices.Sorted(maps.Keys(f.Set)))
}

// ReadRecords reads CSV, or JSON Lines as for [Decide], in UTF-8 or UTF-16. It
// streams, and stops at the first record that it cannot read for certain.
func ReadRecords(p *policy.Policy, r io.Reader, f Format) Records {
	return func(visit func(*Record) error) error {
		lines, err := newLineReader(r)
		if err != nil {
			return err
		}
		if isJSON(lines.in) {
			return f.readLines(p, lines, visit)
		}
		return f.readRows(p, lines.in, visit)
	}
}

// isJSON looks past remarks, so that they are named as the mistake, and not taken for a header.
func isJSON(in *bufio.Reader) bool {
	head, _ := in.Peek(in.Size()) // an error will come again
	starts := "{["
	for line := range bytes.Lines(head) {
		if line = bytes.TrimLeft(line, "\ufeff \t\r\n"); isRemark(line) {
			starts = "{"
		} else if len(line) > 0 {
			return strings.IndexByte(starts, line[0]) >= 0
		}
	}
	return false
}

func isRemark(line []byte) bool {
	return bytes.HasPrefix(line, []byte("```")) || bytes.HasPrefix(line, []byte("//")) || bytes.HasPrefix(line, []byte("#"))
}

// OnlyTool returns the tool that was named, or else the only one whose rules need a fact.
func OnlyTool(p *policy.Policy, named tool.Name) (tool.Name, error) {
	switch tools := p.ToolsWithFacts(); {
	case named != "":
		return named, nil
	case len(tools) == 1:
		return tools[0], nil
	}
	return "", errors.New("nothing says which tool is called; name it, as in --tool bank/pay")
}

func (f Format) readLines(p *policy.Policy, lines *lineReader, visit func(*Record) error) error {
	if len(f.names()) > 0 {
		return errors.New("it is JSON Lines, and --column and --set are for CSV; leave them out")
	}
	usual, _ := OnlyTool(p, f.Tool) // a line that needs it will say so
	r := Record{Extra: make([]any, len(f.Extra))}
	for {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var members map[string]any
		if err == nil {
			members, err = parseLine(line)
		}
		var q question
		if err == nil {
			for i, key := range f.Extra {
				r.Extra[i] = members[key]
				delete(members, key)
			}
			if f.Truth {
				r.Truth, _ = members["true"].(map[string]any)
				delete(members, "true")
			}
			if members["tool"] == nil && usual != "" {
				members["tool"] = string(usual)
			}
			q, err = readQuestion(members, f.Now)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", lines.number, err)
		}
		if r.Line, r.Call, r.Facts, r.Doubt = lines.number, q.call, q.facts, q.doubt; f.Tool == "" || q.call.Tool == f.Tool {
			if err := visit(&r); err != nil {
				return err
			}
		}
	}
}

func parseLine(line []byte) (map[string]any, error) {
	members, err := strictjson.ParseObject(line)
	switch {
	case err != nil && bytes.Contains(line, []byte("}\r{")):
		err = errors.New("its lines end in a carriage return alone; save the file with LF or CRLF line ends")
	case err != nil && isRemark(line):
		err = errors.New("JSON Lines can have no comment and no Markdown fence; remove the line")
	case err != nil && (line[0] == '[' || string(line) == "{"):
		err = fmt.Errorf("%w; write one whole object on each line", err)
	}
	return members, err
}

func (f Format) readRows(p *policy.Policy, in *bufio.Reader, visit func(*Record) error) error {
	usual, unnamed := OnlyTool(p, f.Tool)
	extras := each(f.Extra, func(name string) *column { return &column{name: name} })
	t, err := newTable(in, f, append(extras, recordColumns(p, usual, f.Truth)...), callColumn)
	if err != nil {
		return err
	}
	b := newBuilder()
	paths := each(t.wanted, func(c *column) []string { return strings.Split(c.name, ".") })
	for values := make([]any, len(t.wanted)); ; {
		if b.Line, err = t.next(values); err != nil {
			return done(err)
		}
		b.reset(policy.Call{Tool: usual, Now: f.Now}, values[:len(extras)])
		for i := len(extras); i < len(values) && err == nil; i++ {
			if values[i] != nil {
				err = b.put(paths[i], values[i])
			}
		}
		if err == nil && b.Call.Tool == "" {
			err = unnamed
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", b.Line, err)
		}
		if f.Tool == "" || b.Call.Tool == f.Tool {
			if err := visit(&b.Record); err != nil {
				return err
			}
		}
	}
}

// builder makes one record after another from the same maps.
type builder struct {
	Record
	args   map[string]any
	fields map[string]map[string]any // by fact
}

func newBuilder() builder {
	return builder{Record: Record{Facts: map[string]any{}, Truth: map[string]any{}}, args: map[string]any{}, fields: map[string]map[string]any{}}
}

func (b *builder) reset(call policy.Call, extra []any) {
	clear(b.args)
	clear(b.Facts)
	clear(b.Truth)
	b.Call, b.Extra = call, extra
	b.Call.Args = b.args
}

func (b *builder) put(path []string, value any) (err error) {
	text, _ := value.(string)
	switch path[0] {
	case "tool":
		b.Call.Tool, err = tool.ParseName(text)
	case "now":
		b.Call.Now, err = parseTime(text)
	case "mandate":
		if b.Call.Mandate == nil {
			b.Call.Mandate = &mandate.Mandate{Terms: mandate.Terms{Labels: map[string]string{}}}
		}
		switch m := b.Call.Mandate; path[1] {
		case "id":
			m.ID = mandate.ID(text)
		case "name":
			m.Name = text
		default:
			m.Labels[strings.Join(path[2:], ".")] = text
		}
	case "true":
		return putNested(b.Truth, path[1:], value)
	case "args":
		return putNested(b.args, path[1:], value)
	default:
		fields := b.fields[path[0]]
		if fields == nil {
			fields = map[string]any{}
			b.fields[path[0]] = fields
		}
		if b.Facts[path[0]] == nil {
			clear(fields)
			b.Facts[path[0]] = fields
		}
		fields[path[1]] = value
	}
	return err
}

func putNested(object map[string]any, path []string, value any) error {
	inner, isObject := object[path[0]].(map[string]any)
	switch {
	case object[path[0]] != nil && (len(path) == 1 || !isObject):
		return fmt.Errorf("two columns give the argument %.80q; remove one", path[0])
	case len(path) == 1:
		object[path[0]] = value
		return nil
	case inner == nil:
		inner = map[string]any{}
		object[path[0]] = inner
	}
	return putNested(inner, path[1:], value)
}

// parseTime takes a time without a zone as UTC. It reads no date in figures that
// starts with the day or the month, as nothing says which.
func parseTime(text string) (time.Time, error) {
	iso := strings.Replace(strings.ReplaceAll(text, "/", "-"), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, iso); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{"2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is no time, or leaves open which part is the month; write the year first, as in 2030-01-31 09:00:00", text)
}
