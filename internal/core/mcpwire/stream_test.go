package mcpwire

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLines(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	r := NewLineReader(strings.NewReader("\uFEFFa\r\n\n  \n" + long + "\nlast"))
	for _, want := range []string{"a", long, "last"} {
		if line, err := r.Next(); err != nil || string(line.Text) != want {
			t.Fatalf("got %.20q, %v; want %.20q", line.Text, err, want)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Fatalf("at the end: %v", err)
	}
}

type endless byte

func (c endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(c)
	}
	return len(p), nil
}

func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestLongLineIsSkippedAndNamed(t *testing.T) {
	const limit = 1 << 20
	for _, around := range [][2]string{
		{`{"result":{"id":1,"text":"\"}`, `"},"jsonrpc":"2.0","id":7}`},
		{`{"jsonrpc":"2.0","id":7,"result":{"text":"`, `","id":1}}`},
		{`{"result":"`, `","id":7}`},
	} {
		r := NewLineReader(io.MultiReader(strings.NewReader(around[0]), io.LimitReader(endless('x'), 8*limit), strings.NewReader(around[1]+"\nnext\n")))
		r.limit = limit
		var line Line
		if n := allocated(func() { line, _ = r.Next() }); n > 2*limit {
			t.Errorf("skipping the line allocated %d bytes", n)
		}
		if m, err := line.Parse(FromServer); !errors.Is(err, ErrTooLong) || string(m.ID) != "7" {
			t.Errorf("%s: got id %s, %v", around, m.ID, err)
		}
		if line, _ = r.Next(); string(line.Text) != "next" {
			t.Errorf("then came %.20q", line.Text)
		}
	}
}

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := ReadBody(iotest.ErrReader(io.ErrClosedPipe), MaxMessage+1); !errors.Is(err, ErrTooLong) {
		t.Errorf("a declared length: %v", err)
	}
	if _, err := ReadBody(endless(' '), -1); !errors.Is(err, ErrTooLong) {
		t.Errorf("an unknown length: %v", err)
	}
	for _, stream := range []io.Reader{endless('x'), strings.NewReader(strings.Repeat("data: x\n", 1000))} {
		r := NewEventReader(stream)
		r.limit = 1000
		if _, err := r.Next(); !errors.Is(err, ErrTooLong) {
			t.Errorf("an event: %v", err)
		}
	}
}

func readEvents(t *testing.T, stream io.Reader) (events []string) {
	for r := NewEventReader(stream); ; {
		data, err := r.Next()
		if errors.Is(err, io.EOF) {
			return events
		} else if err != nil {
			t.Fatal(err)
		}
		events = append(events, string(data))
	}
}

const eventStream = "\uFEFFdata: a\n\n: comment\n\nid: 1\ndata:\n\nevent: other\ndata: no\n\nevent: message\nretry: 5\ndata:b\ndata:  c\n\ndata: last"

func TestEvents(t *testing.T) {
	for _, lineBreak := range []string{"\n", "\r\n", "\r"} {
		got := readEvents(t, strings.NewReader(strings.ReplaceAll(eventStream, "\n", lineBreak)))
		if want := []string{"a", "b\n c", "last"}; !slices.Equal(got, want) {
			t.Errorf("with %q: got %q, want %q", lineBreak, got, want)
		}
	}
}

func TestLineBreaksInValuesKeepTheFraming(t *testing.T) {
	m := Message{ID: []byte("1"), Result: []byte("{\n\n\"a\":\r\"\\n\"\r\n}")}
	got := readEvents(t, bytes.NewReader(m.AppendEvent(m.AppendEvent(nil))))
	const want = `{"jsonrpc":"2.0","id":1,"result":{  "a": "\n"  }}`
	if !slices.Equal(got, []string{want, want}) {
		t.Errorf("got %q", got)
	}
}

// FuzzEvents checks that neither the way that bytes arrive nor the kind of line
// break changes what is read.
func FuzzEvents(f *testing.F) {
	f.Add(eventStream)
	f.Add("data: a\r\r\ndata\r\n\rdata: b\n\r")
	f.Fuzz(func(t *testing.T, stream string) {
		want := readEvents(t, strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)))
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			if got := readEvents(t, r); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
