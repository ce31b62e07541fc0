package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proviso-gate/proviso/internal/core/action"
	"github.com/proviso-gate/proviso/internal/core/ledger"
	"github.com/proviso-gate/proviso/internal/testenv"
)

func TestTheOfficialClientReachesTheOfficialFilesystemServer(t *testing.T) {
	node := testenv.Need(t, "node")
	packages := must(filepath.Abs("node"))
	server := filepath.Join(packages, "node_modules", "@modelcontextprotocol", "server-filesystem", "dist", "index.js")
	if _, err := os.Stat(server); err != nil {
		testenv.Skip(t, "the official MCP packages are not installed: run `npm ci --prefix e2e/node --ignore-scripts`")
	}

	for _, door := range []string{"stdio", "serve"} {
		t.Run(door, func(t *testing.T) {
			d := deploy(t)
			check(os.MkdirAll(filepath.Join(d.dir, "disk", "out"), 0o700))
			d.write("disk/quota.txt", "lax 200000\n")
			d.write("policy.yaml", string(must(os.ReadFile("../examples/files/policy.yaml"))))
			d.write("proviso.yaml", fmt.Sprintf(
				"version: 1\nlisten: 127.0.0.1:0\nreview: {hold: 0s}\nservers:\n  files: {command: %q, args: [%q, disk]}\n", node, server))

			type call struct {
				Name      string            `json:"name"`
				Arguments map[string]string `json:"arguments"`
				want      string
			}
			write := func(path string, size int, want string) call {
				return call{"write_file", map[string]string{"path": path, "content": strings.Repeat("x", size)}, want}
			}
			calls := []call{
				write("out/blind.txt", 1, "fact_missing"),
				{"read_text_file", map[string]string{"path": "quota.txt"}, ""},
				write("quota.txt", 1, "denied"),
				write("out/huge.txt", 1_900_000, "denied"),
				write("out/stale-tier.txt", 1_500_000, "review_pending"),
				write("out/joint-gap.txt", 750_000, "review_pending"),
				write("out/safe.txt", 500_000, ""),
			}

			target := []string{binary, "stdio"}
			if door == "serve" {
				target = []string{d.serve().url}
			}
			client := d.command(append([]string{filepath.Join(packages, "client.mjs")}, target...)...)
			client.Path, client.Stdin = node, bytes.NewReader(must(json.Marshal(calls)))
			client.Env = append(client.Environ(), "PROVISO_TOKEN="+d.grant("--tools", "files/*").Token)
			saw := runNodeClient(t, client)
			if want := []string{"read_text_file", "write_file", "list_directory"}; !slices.Equal(saw.Tools, want) {
				t.Errorf("the client sees %q, want %q", saw.Tools, want)
			}
			for i, c := range calls {
				if r := parseReply(string(saw.Results[i])); r.code != c.want {
					t.Errorf("%s %s got %s, want the code %q", c.Name, c.Arguments["path"], r.raw, c.want)
				}
			}
			files := must(os.ReadDir(filepath.Join(d.dir, "disk", "out")))
			if len(files) != 1 || files[0].Name() != "safe.txt" || must(files[0].Info()).Size() != 500_000 {
				t.Errorf("the disk has %v, want only safe.txt, whole", files)
			}
			if r := d.entries(ledger.Request); len(r) != 2 || r[0].Category != action.Fault || r[1].Category != action.Joint {
				t.Errorf("the requests are %+v, want a fault and a joint gap", r)
			}
		})
	}
}

// sight is what node/client.mjs prints.
type sight struct {
	Tools   []string
	Results []json.RawMessage
}

func runNodeClient(t *testing.T, client *exec.Cmd) (saw sight) {
	t.Helper()
	var log bytes.Buffer
	client.Stderr = &log
	out, err := client.Output()
	if err != nil {
		t.Fatalf("the client failed: %v\n%s", err, &log)
	}
	check(json.Unmarshal(out, &saw))
	return saw
}
