package cli

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/proviso-gate/proviso/internal/core/phrase"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

// show writes a command's answer: value as one line of JSON under --json, and
// otherwise whatever forPeople puts on the page.
func (a *app) show(cmd *cobra.Command, value any, forPeople func(*page)) error {
	if a.json {
		return writeJSON(cmd.OutOrStdout(), value)
	}
	return writePage(cmd.OutOrStdout(), forPeople)
}

func writeJSON(w io.Writer, value any) error {
	// Relayed results may hold what our own JSON never would.
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, printable(string(data)))
	return err
}

func writePage(w io.Writer, fill func(*page)) error {
	var text bytes.Buffer
	p := &page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	fill(p)
	if err := p.columns.Flush(); err != nil {
		return err
	}
	var trimmed bytes.Buffer
	for line := range bytes.Lines(text.Bytes()) {
		trimmed.Write(bytes.TrimRight(line, " \n"))
		trimmed.WriteByte('\n')
	}
	_, err := trimmed.WriteTo(w)
	return err
}

// page is output for people. All that goes onto it is made printable, so
// nothing that an agent or a server wrote can move the cursor, forge a line or
// reorder the text that a reviewer reads.
type page struct{ columns *tabwriter.Writer }

// line writes one line.
func (p *page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// row writes one line whose cells align with those of the rows next to it.
func (p *page) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(p.columns, strings.Join(texts, "\t"))
}

// block writes text of several lines beside a label.
func (p *page) block(label, text string) {
	for line := range strings.Lines(text) {
		p.row(label, strings.TrimSuffix(line, "\n"))
		label = ""
	}
}

func printable(s string) string { return visible.Line(s) }

// printableLines is printable for our own messages, which may have several lines.
func printableLines(s string) string { return visible.Lines(strings.ReplaceAll(s, "\t", "  ")) }

// oneLine returns JSON on one line. Numbers keep their spelling.
func oneLine(data []byte) string {
	return reformat(data, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
}

// layOut is oneLine if that is short, and otherwise indents.
func layOut(data []byte) string {
	if line := oneLine(data); len(line) <= 80 {
		return line
	}
	return reformat(data, jsontext.WithIndent("  "))
}

func reformat(data []byte, options ...jsontext.Options) string {
	value := jsontext.Value(bytes.Clone(data))
	if value.Format(options...) != nil {
		return string(data)
	}
	return string(value)
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

// roughly writes a duration as flags and files take one.
var roughly = phrase.Units{Seconds: "s", Minutes: "m", Hours: "h", Days: "d"}.Roughly

// wrap writes a label and a text that may take several lines.
func (p *page) wrap(label, text string) { p.fold(label, text, 100) }

// paragraph is wrap for prose, which may be pasted into an e-mail.
func (p *page) paragraph(bullet, text string) { p.fold(bullet, text, 80) }

func (p *page) fold(label, text string, width int) {
	line := label
	for i, word := range strings.Fields(text) {
		if i > 0 && len(line)+len(word) > width {
			p.line("%s", line)
			line = strings.Repeat(" ", min(len(label), 10))
		}
		line += word + " "
	}
	p.line("%s", line)
}

// shellWord quotes a name that a server chose, for a command that is to be pasted.
func shellWord(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./") == "" {
		return name
	}
	return fmt.Sprintf("'%s'", strings.ReplaceAll(name, "'", `'\''`))
}
