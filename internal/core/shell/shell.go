// Package shell reads a line of bash for rules, and runs none of it.
//
// All that a line does besides running programs is listed as a command too, under
// a sign for a name. So a rule that admits only the names it knows fails closed.
package shell

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// Command is one thing that a line may do.
type Command struct {
	Name string   // as written, without quotes; or a sign
	Args []string // without quotes; an expansion stays as written
}

// The signs.
const (
	Reads      = "<" // a file
	Writes     = ">" // a file
	Sets       = "=" // a variable, and its value
	Background = "&"
	Unknown    = "?" // the text whose effect shows only when it runs
)

// The limits. A line past any of them is unknown as a whole.
const (
	MaxLine     = 128 << 10 // in bytes; Linux takes no longer an argument
	maxBrackets = 10_000    // for the parser's recursion, which has no limit of its own
	maxDepth    = 500
	maxCommands = 10_000
	growth      = 16 // how often a byte may be read again or listed
)

// Commands lists all that a line may do, whichever of its branches are taken.
func Commands(line string) []Command {
	r := &reader{left: growth * (len(line) + 16)}
	if len(line) <= MaxLine {
		r.script(line, syntax.LangBash)
	}
	if len(line) > MaxLine || r.spent() {
		return []Command{{Unknown, []string{line}}}
	}
	return r.commands
}

// Folder splits a line that begins "cd /folder &&", if none of the rest can run
// anywhere but there.
func Folder(line string) (folder, rest string, ok bool) {
	if !strings.HasPrefix(line, "cd ") || len(line) > MaxLine || !plain(line) {
		return "", "", false
	}
	statements, err := parse(line, syntax.LangBash)
	if err != nil || len(statements) != 1 {
		return "", "", false
	}
	first, and := statements[0], syntax.Pos{}
	for chain, is := first.Cmd.(*syntax.BinaryCmd); is && chain.Op == syntax.AndStmt; chain, is = first.Cmd.(*syntax.BinaryCmd) {
		first, and = chain.X, chain.OpPos
	}
	call, is := first.Cmd.(*syntax.CallExpr)
	if !is || !and.IsValid() || len(call.Args) != 2 || len(first.Redirs) > 0 {
		return "", "", false
	}
	w := (&reader{source: line}).word(call.Args[1])
	// A relative folder depends on CDPATH, and cd reads .. in a way of its own.
	if !w.known || !path.IsAbs(w.text) || strings.Contains(w.text, "..") {
		return "", "", false
	}
	return w.text, strings.TrimLeft(line[and.Offset()+2:], " \t\n"), true
}

type reader struct {
	commands []Command
	source   string // of the script that is being read
	depth    int
	left     int // bytes
}

func (r *reader) spent() bool { return r.left < 0 || len(r.commands) > maxCommands }

func (r *reader) add(name string, args ...string) {
	r.left -= len(name)
	for _, arg := range args {
		r.left -= 1 + len(arg)
	}
	r.commands = append(r.commands, Command{name, args})
}

// text returns a node as it was written.
func (r *reader) text(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(r.source))
	return r.source[min(int(node.Pos().Offset()), end):end]
}

// script reads as far as it can, since a shell runs what comes before a mistake.
func (r *reader) script(source string, language syntax.LangVariant) {
	if r.left -= len(source); r.spent() {
		return
	}
	outer := r.source
	r.source = source
	statements, err := parse(source, language)
	for _, statement := range statements {
		syntax.Walk(statement, r.visit)
	}
	if err != nil || !plain(source) {
		r.add(Unknown, source)
	}
	r.source = outer
}

func parse(source string, language syntax.LangVariant) (statements []*syntax.Stmt, err error) {
	if strings.Count(source, "(")+strings.Count(source, "{")+strings.Count(source, "[") > maxBrackets {
		return nil, syntax.ParseError{}
	}
	parser := syntax.NewParser(syntax.Variant(language))
	// StmtsSeq hands a statement over before it has read the body of its here-document.
	for statement, failed := range parser.StmtsSeq(strings.NewReader(source)) {
		if failed != nil {
			err = failed
		} else if err == nil {
			statements = append(statements, statement)
		}
	}
	return statements, err
}

// plain reports whether a script is free of what the parser and shells are known
// to read apart: a carriage return or other control, and a continued line where
// it could end a comment, a here-document or a quotation, or join a $ to a name.
func plain(source string) bool {
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	continued := strings.Contains(source, "\\\n") && (strings.ContainsAny(source, "#$") || strings.Contains(source, "<<") || strings.Contains(source, "\\\\\n"))
	return utf8.ValidString(source) && !strings.ContainsFunc(source, control) && !continued
}

func (r *reader) visit(node syntax.Node) bool {
	if node == nil {
		r.depth--
		return true
	}
	if r.depth >= maxDepth {
		r.left = -1
	}
	if r.spent() {
		return false
	}
	r.depth++
	switch node := node.(type) {
	case *syntax.Stmt:
		r.statement(node)
	case *syntax.Redirect:
		r.redirect(node)
	case *syntax.Assign:
		r.assign(node)
	case *syntax.WordIter:
		r.add(Sets, node.Name.Value, "")
		r.words(node.Items...)
	case *syntax.CStyleLoop:
		r.add(Unknown, r.text(node))
	}
	return true
}

// statement leaves what is nested in it to the walk.
func (r *reader) statement(s *syntax.Stmt) {
	if s.Background {
		r.add(Background)
	}
	switch c := s.Cmd.(type) {
	case nil, *syntax.BinaryCmd, *syntax.Block, *syntax.Subshell, *syntax.IfClause, *syntax.WhileClause, *syntax.ForClause:
	case *syntax.TimeClause:
		r.add("time")
		if c.Stmt != nil && strings.HasPrefix(r.text(c.Stmt), "-") { // bash takes a -- there
			r.add(Unknown, r.text(c))
		}
	case *syntax.CallExpr:
		r.run(r.words(c.Args...), r.input(s))
	default: // a function, arithmetic, [[, declare: each can change what a later word means
		r.add(Unknown, r.text(c))
	}
}

// input returns the here-document or here-string that a statement is given.
func (r *reader) input(s *syntax.Stmt) string {
	for _, redirect := range slices.Backward(s.Redirs) {
		if redirect.Hdoc != nil {
			return r.word(redirect.Hdoc).text
		}
		if redirect.Op == syntax.WordHdoc {
			return r.word(redirect.Word).text
		}
	}
	return ""
}

func (r *reader) assign(a *syntax.Assign) {
	value := ""
	if a.Value != nil {
		value = r.words(a.Value)[0].text
	}
	if a.Name != nil {
		r.add(Sets, a.Name.Value, value)
	}
	if a.Append || a.Index != nil || a.Array != nil {
		r.add(Unknown, r.text(a))
	}
}

func (r *reader) redirect(d *syntax.Redirect) {
	if d.N != nil && len(d.N.Value) > 1 { // {name} sets a variable, and only bash takes two digits
		r.add(Unknown, d.N.Value)
	}
	target := r.words(d.Word)[0].text
	switch d.Op {
	case syntax.WordHdoc:
	case syntax.Hdoc, syntax.DashHdoc:
		if !delimiter.MatchString(r.text(d.Word)) || d.Hdoc != nil && expands(d.Hdoc) {
			r.add(Unknown, d.Op.String()+target)
		}
	case syntax.RdrIn:
		r.add(Reads, target)
	case syntax.RdrInOut:
		r.add(Reads, target)
		r.add(Writes, target)
	case syntax.DplIn, syntax.DplOut:
		if !descriptor.MatchString(target) {
			r.add(Writes, target)
			r.add(Unknown, target) // bash expands it a second time
		}
	default:
		r.add(Writes, target)
	}
}
