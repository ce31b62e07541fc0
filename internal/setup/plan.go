// Package setup puts a gateway between a client and its servers, takes it out
// again, and finds what is wrong with one.
package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/proviso-gate/proviso/client"
	"github.com/proviso-gate/proviso/internal/core/tool"
	"github.com/proviso-gate/proviso/internal/driver/upstream"
	"github.com/proviso-gate/proviso/internal/setup/clientfile"
)

// Options describe the deployment that a client is to use.
type Options struct {
	Config   string // the path of proviso.yaml
	Program  string // the absolute path of this program
	Version  string
	Operator string // for the ledger

	// With these, the client is made a thin one, of a gateway that runs already.
	Gateway, Token string
	CA             string // the file of a private authority that the client needs for it
}

// Move is what becomes of one server.
type Move struct {
	Name    string `json:"name"`             // in the client's file
	Project string `json:"project,omitzero"` // the folder that it is for
	Server  string `json:"server,omitzero"`  // in proviso.yaml
	Summary string `json:"summary,omitzero"` // its command or URL, without secrets

	Stays  string   `json:"stays,omitzero"`   // why it is not moved
	Output []string `json:"output,omitempty"` // its last words, if it failed

	// Its tools by their starter rules. Both are empty if the policy had rules for it.
	Allow  []string `json:"allow,omitempty"`
	Review []string `json:"review,omitempty"`

	entry  clientfile.Entry
	server clientfile.Server
	cwd    string // see [writeEntry]
	added  bool   // the configuration did not have it
	probed upstream.Probed
}

// Plan is all that init would do. Nothing is written until [Plan.Apply].
type Plan struct {
	File     string   `json:"file,omitzero"` // the client's; empty for a single command
	Moves    []*Move  `json:"servers"`
	Doors    []*Door  `json:"entries"`
	Writes   []Write  `json:"writes"`
	Warnings []string `json:"warnings"`
	Backup   string   `json:"backup,omitzero"`
	Already  bool     `json:"already"` // the client had an entry for Proviso
	Applied  bool     `json:"applied"`

	Client *clientfile.Client `json:"-"` // nil for a single command

	options    Options
	deployment *deployment // nil for a thin client
	record     *record
}

// Write is a file of the deployment that is made or added to.
type Write struct {
	Path string `json:"path"`
	New  bool   `json:"new"`
	What string `json:"what"`
}

// ForFile plans to move the servers in a client's file. It starts each one, to
// list its tools.
func ForFile(ctx context.Context, file *clientfile.File, o Options) (*Plan, error) {
	p, err := newPlan(o)
	if err != nil {
		return nil, err
	}
	p.File, p.Client = file.Path, file.Client
	if p.record, err = readRecord(file.Path); err != nil {
		return nil, err
	}
	entries, err := file.Entries()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsGateway(p.address()) {
			p.Already = true
			continue
		}
		m := &Move{Name: entry.Name, Project: entry.Project, entry: entry, cwd: usualFolder(file.Client)}
		if m.server, err = entry.Server(); entry.Off() {
			m.Stays = "it is turned off"
		} else if err != nil && o.Gateway == "" {
			m.Stays = err.Error()
		}
		p.Moves = append(p.Moves, m)
	}
	if o.Gateway != "" {
		err = p.askGateway(ctx)
	} else {
		err = p.deployment.take(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	p.planDoors(file)
	p.warn(file)
	return p, p.edit(file) // which shows, before anything is written, that it can be done
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// ForCommand plans for one server: a URL, or a command with any NAME=value before it.
func ForCommand(ctx context.Context, name string, words []string, o Options) (*Plan, error) {
	p, err := newPlan(o)
	if err != nil {
		return nil, err
	}
	s := clientfile.Server{Env: map[string]string{}}
	for ; len(words) > 1 && assignment.MatchString(words[0]); words = words[1:] {
		key, value, _ := strings.Cut(words[0], "=")
		s.Env[key] = value
	}
	if strings.Contains(words[0], "://") {
		if s.URL, s.SSE = words[0], strings.HasSuffix(words[0], "/sse"); len(words) > 1 || len(s.Env) > 0 {
			return nil, errors.New("a URL takes no arguments or variables; give it alone, and add any headers to its entry afterwards")
		}
	} else {
		s.Command, s.Args = words[0], words[1:]
		if _, err := exec.LookPath(s.Command); err != nil && s.Env["PATH"] == "" && !strings.Contains(s.Command, "$") {
			return nil, noProgram(s.Command)
		}
		if s.Dir, err = filepath.Abs("."); err != nil {
			return nil, err
		}
		if s.Dir == p.deployment.config.Dir {
			s.Dir = "." // so that the folder can be moved or copied
		}
	}
	if name == "" {
		name = guessName(s)
	}
	m := &Move{Name: name, server: s}
	p.Moves = []*Move{m}
	if err := p.deployment.take(ctx, p); err != nil {
		return nil, err
	}
	if m.Stays == "" {
		p.Doors = []*Door{{Name: "proviso", Servers: []string{m.Server}, mandateName: m.Server}}
		p.Doors[0].Entry = p.doorEntry(nil)
	}
	p.warn(nil)
	return p, nil
}

func noProgram(command string) error {
	next := "check its spelling, or give its whole path"
	if _, err := os.Stat(command); err == nil {
		next = "put what runs it first, as in -- python3 server.py or -- node server.js"
	} else if strings.Contains(command, " ") {
		next = "give the command and its arguments without quotes around them all"
	}
	return fmt.Errorf("%q is no program that can be started; %s", command, next)
}

func newPlan(o Options) (p *Plan, err error) {
	p = &Plan{options: o}
	if o.Gateway != "" {
		return p, nil
	}
	if p.options.Config, err = filepath.Abs(o.Config); err == nil {
		p.deployment, err = openDeployment(p.options.Config)
	}
	return p, err
}

// address is where the gateway listens.
func (p *Plan) address() string {
	if p.deployment != nil {
		return p.deployment.config.Listen
	}
	_, address, _ := strings.Cut(p.options.Gateway, "://")
	return address
}

// askGateway moves only those servers that the gateway offers under the same name.
func (p *Plan) askGateway(ctx context.Context) error {
	agent, err := client.NewAgent(client.Config{URL: p.options.Gateway, Token: p.options.Token})
	if err != nil {
		return err
	}
	offered := map[string]bool{}
	for t, err := range agent.Tools(ctx) {
		if err != nil {
			return fmt.Errorf("the gateway does not list its tools: %w", err)
		}
		offered[tool.Name(t.Name).Server()] = true
	}
	for _, m := range p.Moves {
		if name := serverName(m.Name); m.Stays == "" && offered[name] {
			m.Server, m.Summary = name, "(the gateway has it)"
		} else if m.Stays == "" {
			m.Stays = "the gateway offers this mandate no server named " + name + "; have its operator add that"
		}
	}
	return nil
}

// Moved returns the servers that leave the client's file.
func (p *Plan) Moved() []*Move {
	return slices.DeleteFunc(slices.Clone(p.Moves), func(m *Move) bool { return m.Stays != "" })
}

func (p *Plan) warn(file *clientfile.File) {
	say := func(format string, args ...any) { p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...)) }
	if len(p.Doors) == 0 {
		return
	}
	if file != nil && file.Project != "" {
		say("%s belongs to a project, and will hold a token and this machine's paths. Do not commit it.", file.Path)
	}
	if p.deployment == nil {
		say("The backup still has the servers' secrets, where the agent can read them. Delete it once all works.")
		return
	}
	const cure = "To prevent that, run `proviso serve` under another account, and `proviso init --gateway URL` under this one."
	if file == nil {
		say("If your client gives its agent a shell, the agent could approve its own calls, change the policy and read the secrets. %s", cure)
	} else if file.Client.Shell {
		say("In %s the agent has a shell under your account, so it could approve its own calls, change the policy and read the secrets. %s", file.Client.Name, cure)
	}
	for _, m := range p.Moved() {
		if namesake := serverName(m.Name); m.Server != namesake && m.added && p.deployment.names(namesake) {
			say("The rules for %[1]s will not govern %[2]s, which differs from it in its command, URL, folder, variables or headers. "+
				"If the two are one server, as after a change of its key, answer no or undo this, correct %[1]s in %[3]s or the file of secrets, and run init again.",
				namesake, m.Server, p.deployment.config.Path)
		}
		if server, _, err := p.deployment.config.Server(m.Server); err == nil && reaches(server, p.deployment.config.Dir) != "" {
			say("%s is given %s, which holds the policy and the state. Keep those out of its reach: run init in another folder.", m.Server, reaches(server, p.deployment.config.Dir))
		}
	}
	if p.deployment.config.Observe {
		say("The configuration is in observe mode, so no rule holds a call back.")
	}
}

// reaches returns an argument of the server that names the folder, or one above it.
func reaches(server upstream.Config, folder string) string {
	for _, arg := range server.Args {
		path := arg
		if !filepath.IsAbs(path) {
			path = filepath.Join(server.Dir, path)
		}
		if below, err := filepath.Rel(path, folder); arg != "" && err == nil && filepath.IsLocal(below) {
			return path
		}
	}
	return ""
}
