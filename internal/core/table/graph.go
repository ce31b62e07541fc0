// Package table lets a rule be a decision table, in GoRules' JSON Decision Model.
//
// One walk serves to evaluate a table and to lower it: on a single record every
// test comes out plainly true or false.
package table

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/internal/core/expr"
	"github.com/proviso-gate/proviso/internal/core/strictjson"
	"github.com/proviso-gate/proviso/internal/core/yamlfile"
)

// Graph is a line of tables from a request to a response. It never changes.
type Graph struct {
	Warnings []error

	file   string
	text   []byte
	tables []*table
}

type table struct {
	name        string
	collect     bool
	passThrough bool
	outputPath  []string
	rows        []row
}

type row struct {
	tests, outputs []cell
	broken         bool // it lacks a cell, so it never matches
}

type cell struct {
	*node
	column *node    // what a test is about; nil where it stands alone
	path   []string // where an output goes
}

// The parts of the format that are read. The editor adds others, such as positions.
type (
	jdmNode struct {
		ID, Type, Name string
		Content        json.RawMessage
	}
	jdmTable struct {
		HitPolicy, InputField, OutputPath, ExecutionMode string
		PassThrough                                      bool
		Inputs, Outputs                                  []struct{ ID, Field string }
		Rules                                            []map[string]string
	}
)

// Parse reads a graph. The name is only for messages.
func Parse(name, text string) (*Graph, error) {
	g := &Graph{file: name, text: []byte(text)}
	if _, err := strictjson.ParseObject(g.text); err != nil {
		return nil, yamlfile.JSONError(name, text, err)
	}
	var graph struct {
		Nodes []jdmNode
		Edges []struct{ SourceID, TargetID string }
	}
	if err := json.Unmarshal(g.text, &graph); err != nil {
		return nil, g.errorAt("", "this is not a JDM graph of nodes and edges: %w", err)
	}
	next, nodes, at := map[string]string{}, map[string]jdmNode{}, ""
	for _, e := range graph.Edges {
		next[e.SourceID] = e.TargetID
	}
	for _, n := range graph.Nodes {
		if nodes[n.ID] = n; n.Type == "inputNode" {
			at = n.ID
		}
	}
	for i := range graph.Nodes {
		switch n := nodes[at]; {
		case n.Type == "decisionTableNode":
			if err := g.add(n); err != nil {
				return nil, err
			}
		case n.Type == "inputNode" && i == 0, n.Type == "outputNode" && i == len(graph.Nodes)-1:
			var content struct{ Schema string }
			if _ = json.Unmarshal(n.Content, &content); content.Schema != "" { // most have no content
				return nil, g.errorAt(n.ID, "the schema of %.80q would not be checked; remove it", n.Name)
			}
		case n.Type == "" || n.Type == "inputNode" || n.Type == "outputNode":
			return nil, g.errorAt("", "the nodes must form one line, from the request through tables to the response")
		default:
			return nil, g.errorAt(n.Type, "%.80q is a %.40s, and only decision tables are read; do its work in the rule's input or when", n.Name, n.Type)
		}
		delete(nodes, at)
		at = next[at]
	}
	if len(g.tables) == 0 || len(graph.Edges) != len(graph.Nodes)-1 {
		return nil, g.errorAt("", "the nodes must form one line, from the request through tables to the response")
	}
	return g, nil
}

const maxWarnings = 100

func (g *Graph) add(n jdmNode) error {
	var content jdmTable
	if err := json.Unmarshal(n.Content, &content); err != nil {
		return g.errorAt(n.ID, "the table %.80q cannot be read: %w", n.Name, err)
	}
	t := &table{name: n.Name, collect: content.HitPolicy == "collect", passThrough: content.PassThrough}
	switch {
	case !t.collect && content.HitPolicy != "first" && content.HitPolicy != "":
		return g.errorAt(content.HitPolicy, "the hit policy must be first or collect")
	case content.InputField != "" || content.ExecutionMode == "loop":
		return g.errorAt(n.ID, "the table %.80q has an input field or loops, which is not read; choose its data in the rule's input", n.Name)
	case content.OutputPath != "":
		t.outputPath = strings.Split(content.OutputPath, ".")
	}
	t.rows = make([]row, len(content.Rules))
	for i, column := range slices.Concat(content.Inputs, content.Outputs) {
		isTest := i < len(content.Inputs)
		about, err := parse(column.Field, false)
		if isTest && column.Field == "" {
			about = nil
		} else if err != nil || !isTest && about.op != field {
			return g.errorAt(column.Field, "the table %.80q has a column for %.80q, which cannot be read; name a field, as in customer.tier", n.Name, column.Field)
		}
		for j, rule := range content.Rules {
			source, given := rule[column.ID]
			if r := &t.rows[j]; !given && !r.broken && len(g.Warnings) == maxWarnings {
				return g.errorAt(n.ID, "more than %d rows lack a cell; give each one, or \"\" for any value", maxWarnings)
			} else if !given && !r.broken {
				r.broken = true
				g.Warnings = append(g.Warnings, g.errorAt(cmp.Or(rule["_id"], n.ID),
					`row %d of the table %.80q has no cell %.40q, so it never matches; give it one, or "" for any value`, j+1, n.Name, column.ID))
			}
			var c cell
			if source == "" {
				continue
			}
			if c.node, err = parse(source, isTest && about != nil); err != nil {
				return g.errorAt(source, "row %d of the table %.80q has the cell %.80q: %w", j+1, n.Name, source, err)
			}
			if r := &t.rows[j]; isTest {
				c.column = about
				r.tests = append(r.tests, c)
			} else {
				c.path = about.path
				r.outputs = append(r.outputs, c)
			}
		}
	}
	g.tables = append(g.tables, t)
	return nil
}

// errorAt places an error at the first line that has a string, or else at the start.
func (g *Graph) errorAt(near, format string, args ...any) error {
	line, decoder := 1, json.NewDecoder(bytes.NewReader(g.text))
	for near != "" {
		token, err := decoder.Token()
		if token == near {
			line += bytes.Count(g.text[:decoder.InputOffset()], []byte("\n"))
		}
		if token == near || err != nil {
			break
		}
	}
	return fmt.Errorf("%s:%d: %w", g.file, line, fmt.Errorf(format, args...))
}

// fields yields the path of each field that a table reads.
func (t *table) fields(yield func([]string) bool) {
	var walk func(n *node) bool
	walk = func(n *node) bool {
		return n == nil || (n.op != field || yield(n.path)) && !slices.ContainsFunc(n.args, func(n *node) bool { return !walk(n) })
	}
	for _, r := range t.rows {
		for _, c := range slices.Concat(r.tests, r.outputs) {
			if !walk(c.node) || !walk(c.column) {
				return
			}
		}
	}
}

// Paths returns the parts of the input that the graph may read, or pass on.
func (g *Graph) Paths() (paths [][]string) {
	for _, t := range g.tables {
		if paths = slices.AppendSeq(paths, t.fields); !t.passThrough {
			return paths
		}
	}
	return append(paths, nil)
}

// Check refuses a field that an input of some shape never has. A row that tests
// it would never match, and a later row would answer instead.
func (g *Graph) Check(input expr.Shape) error {
	written := map[string]bool{}
	for _, t := range g.tables {
		for path := range t.fields {
			for i, s := 0, input; i < len(path) && s.Members != nil && !written[path[0]]; i++ {
				member, ok := s.Members[path[i]]
				if name := strings.Join(path, "."); !ok {
					return g.errorAt(name, "the table %.80q reads %.80s, which its input never has; %s", t.name, name,
						yamlfile.Suggest(path[i], slices.Sorted(maps.Keys(s.Members))))
				}
				s = member
			}
		}
		if !t.passThrough {
			input.Members = map[string]expr.Shape{}
		}
		for _, r := range t.rows {
			for _, c := range r.outputs {
				written[slices.Concat(t.outputPath, c.path)[0]] = true
			}
		}
	}
	return nil
}
