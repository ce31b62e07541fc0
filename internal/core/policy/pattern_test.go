package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/policy"
)

const patterned = `version: 1
facts:
  file:
    from: [fs/stat]
    fields:
      size: {pattern: '^size: (\S+)$'}
      plain: {pattern: '^isFile: (\w+)$', type: bool}
      mode: {pattern: '^mode: (\d+)$', values: [600, 644]}
      owner: {pattern: '^owner: "(é\w*)"$', type: string}
`

func TestFactsFromText(t *testing.T) {
	p, err := policy.Parse("p.yaml", []byte(patterned), nil)
	if err != nil {
		t.Fatal(err)
	}
	const rest = "isFile: true\r\nmode: 644\nowner: \"éa\"\n"
	for text, want := range map[string]string{
		"size: 0.46\n" + rest:                  `{"size":0.46,"plain":true,"mode":644,"owner":"éa"}`,
		"name: size: 1\nsize: 9\n" + rest:      `{"size":9,`,
		"name: a\nsize: 1\nsize: 900\n" + rest: `size: the text is ambiguous`,
		"size: 1,234\n" + rest:                 `size: "1,234" is not a decimal`,
		rest:                                   "size: the pattern matches nowhere",
	} {
		o := p.Observe(&policy.Call{Tool: "fs/stat"}, fmt.Appendf(nil, `{"content":[{"type":"text","text":%q}]}`, text))[0]
		if got := string(o.Values) + o.Problem; !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	for edit, want := range map[string]string{
		`(\S+$'`:              "p.yaml:6:23: error parsing regexp",
		`\S+$'`:               "just one group",
		`(\S+)$', read: "1"`:  "both read and pattern",
		`(\S+)$', type: list`: "not a list",
	} {
		if _, err := policy.Parse("p.yaml", []byte(strings.Replace(patterned, `(\S+)$'`, edit, 1)), nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v, want %s", edit, err, want)
		}
	}
}
