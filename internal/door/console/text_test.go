package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/visible"
)

var ourTags = regexp.MustCompile(`</?(mark|bdi|span|pre|code|q)( dir="ltr")?( class="[a-z]+")?>`)

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		`<script>"'&lt;`, "a\u202eb\x00\r\n\xff", "`proviso <b>` `proviso stop`", `{"cut":"sho`, `]]}"\`,
		`{"n":[12345678901234567890, 1.50, 1E+2, -0],"s":"\u0061\"<b> , \\","s":{ },"` + "\u202e" + `":[ ],"long enough to indent":null,"m":"a\nb"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		shown := []string{string(textHTML(text)), string(linesHTML(text)), string(proseHTML(text)), string(jsonHTML(text)), string(jsonLineHTML(text))}
		for _, m := range members([]byte(text)) {
			shown = append(shown, string(m.Value))
		}
		for i := range shown {
			shown[i] = ourTags.ReplaceAllString(shown[i], "")
			if strings.ContainsAny(shown[i], `<>"`) || strings.ContainsFunc(shown[i], func(r rune) bool { return r != '\n' && visible.Hidden(r) }) {
				t.Errorf("%q is shown as %q", text, shown[i])
			}
		}
		if got := html.UnescapeString(shown[0]); utf8.ValidString(text) && got != visible.Line(text) {
			t.Errorf("%q reads as %q", text, got)
		}
		var want, got bytes.Buffer
		if json.Compact(&want, []byte(text)) == nil && utf8.ValidString(text) {
			if err := json.Compact(&got, []byte(html.UnescapeString(shown[3]))); err != nil || got.String() != visible.Line(want.String()) {
				t.Errorf("%s is respelt as %s", &want, &got)
			}
		}
	})
}

func TestDeepJSONGrowsOnlyWithItsLength(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	if size := len(jsonHTML(deep)); size > 40*len(deep) {
		t.Errorf("%d bytes became %d", len(deep), size)
	}
}

func TestALaneSaysWhatItShows(t *testing.T) {
	upTo := func(limit float64) client.Span { return client.Span{To: limit, ToLimit: true} }
	for want, passes := range map[string][]client.Span{
		"passes [0.6]":            {upTo(0.6)},
		"passes [0.56]":           {upTo(0.56)},
		"passes []":               {{To: 1}},
		"fails above 0.52 [0.52]": {upTo(0.52), {From: 0.99, To: 1, FromLimit: true}},
		"fails below 0.4 and above 0.5 [0.4 0.5]":  {{From: 0.4, To: 0.5, FromLimit: true, ToLimit: true}},
		"fails below 0.46 and above 0.461 [0.46 ]": {{From: 0.46, To: 0.461, FromLimit: true, ToLimit: true}},
		"fails at 0.46 [0.1]":                      {upTo(0.1)},
		"fails at 0.46 []":                         nil,
	} {
		l := draw(client.Gauge{Observed: 0.46, Low: 0.36, High: 0.56, To: 1, Branches: []client.Branch{{Passes: passes}}}).Lanes[0]
		var labels []string
		for _, m := range l.Limits {
			labels = append(labels, m.Label)
		}
		if got := fmt.Sprint(l.Outcome, " ", labels); got != want || l.Holds != strings.HasPrefix(want, "passes") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, g := range []client.Gauge{{}, {From: -1.7e308, Low: -1.7e308, High: 1.7e308, To: 1.7e308}} {
		if x := draw(g).Dot.X; x != "50.00%" {
			t.Errorf("the value of %+v is at %s", g, x)
		}
	}
}

func TestNoArgumentBuriesAnother(t *testing.T) {
	many := ""
	for i := range 20 {
		many += fmt.Sprintf(`"%d":0,`, i)
	}
	for before, want := range map[string]string{
		`"memo":"rent",`: "memo false",
		`"memo":"` + strings.Repeat(" ", 5000) + `",`:   "amount true",
		`"memo":"` + strings.Repeat(`\n`, 50) + `",`:    "amount true",
		`"memo":[` + strings.Repeat(`0,`, 50) + `0],`:   "amount true",
		`"` + strings.Repeat("name", 500) + `":"rent",`: "amount true",
		many: "0 true",
	} {
		shown := argumentsOf([]byte(`{` + before + `"amount":9000}`))
		if got := fmt.Sprint(shown.Members[0].Name, " ", shown.Long); got != want || len(shown.Members) < 2 {
			t.Errorf("after %.30s: got %.30q, want %q", before, got, want)
		}
	}
}
