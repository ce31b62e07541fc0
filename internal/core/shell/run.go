package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper is a program that runs the command in its arguments. An option that
// is not listed may change which word that is, so it makes the rest unknown.
type wrapper struct {
	flags    string // that stand alone
	valued   string // that take a value
	operands int    // before the command
}

var wrappers = map[string]wrapper{
	"builtin": {},
	"busybox": {},
	"command": {flags: "-p"},
	"doas":    {flags: "-n", valued: "-u"},
	"env":     {flags: "-i - --ignore-environment", valued: "-u --unset"},
	"exec":    {flags: "-c"},
	"nice":    {valued: "-n --adjustment"},
	"noglob":  {},
	"nohup":   {},
	"setsid":  {flags: "-f -w --fork --wait"},
	"stdbuf":  {valued: "-i -o -e --input --output --error"},
	"sudo":    {flags: "-n -E -H", valued: "-u -g --user --group"},
	"time":    {flags: "-p -v"},
	"timeout": {flags: "-v --foreground --preserve-status", valued: "-k -s --kill-after --signal", operands: 1},
	"xargs":   {flags: "-0 -r -t -x --null --no-run-if-empty", valued: "-I -L -n -P -d -s --max-args --max-procs --delimiter"},
}

// opaque commands run text that is not on the line, take a variable's name (whose
// subscript is code), or change what later words mean.
var opaque = strings.Fields(`. source cd pushd popd alias unalias hash enable shopt set unset read readarray mapfile getopts
	declare typeset local export readonly let compgen complete bind fc jobs wait setopt unsetopt emulate autoload`)

// run lists a command, and those that it runs in turn. input is its here-document.
func (r *reader) run(words []word, input string) {
	if len(words) == 0 || r.spent() {
		return
	}
	all := texts(words)
	name, args := all[0], all[1:]
	unknown := func() { r.add(Unknown, strings.Join(all, " ")) }
	if slices.Contains([]string{Reads, Writes, Sets, Background, Unknown}, name) {
		unknown()
		return
	}
	r.add(name, args...)
	switch program := path.Base(name); program {
	case "sh", "dash", "ash":
		r.shell(all, input, syntax.LangPOSIX)
	case "bash", "zsh", "ksh":
		r.shell(all, input, syntax.LangBash)
	case "eval", "watch":
		unknown()
		r.script(strings.Join(args, " "), syntax.LangBash)
	case "trap":
		unknown()
		r.script(strings.Join(args[:min(1, len(args))], ""), syntax.LangBash)
	case "find":
		r.find(words, input)
	case "printf", "test", "[":
		if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-v") || arg == "-R" }) {
			unknown()
		}
	default:
		w, wraps := wrappers[program]
		inner, understood := w.unwrap(words[1:])
		if slices.Contains(opaque, program) || program == "xargs" || wraps && !understood {
			unknown()
		}
		for ; (program == "env" || program == "sudo") && len(inner) > 0 && strings.Contains(inner[0].text, "="); inner = inner[1:] {
			variable, value, _ := strings.Cut(inner[0].text, "=")
			r.add(Sets, variable, value)
		}
		if wraps {
			r.run(inner, input)
		}
	}
}

// unwrap returns the command. Past an option that it does not know, that is a guess.
func (w wrapper) unwrap(args []word) (command []word, understood bool) {
	understood = true
	for len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		option := args[0].text
		if args = args[1:]; option == "--" {
			break
		}
		attached := func(name string) bool {
			return strings.HasPrefix(option, name+"=") || len(name) == 2 && strings.HasPrefix(option, name)
		}
		switch valued := strings.Fields(w.valued); {
		case slices.Contains(valued, option):
			args = args[min(1, len(args)):]
		case !slices.Contains(strings.Fields(w.flags), option) && !slices.ContainsFunc(valued, attached):
			understood = false
		}
	}
	args = args[min(w.operands, len(args)):]
	return args, understood && (len(args) == 0 || !strings.HasPrefix(args[0].text, "-"))
}

// shell reads the script after -c. One from a file or a pipe is unknown.
func (r *reader) shell(all []string, input string, language syntax.LangVariant) {
	args, given, understood := all[1:], false, true
	for ; len(args) > 0 && strings.IndexAny(args[0], "-+") == 0; args = args[1:] {
		given = given || !strings.HasPrefix(args[0], "--") && strings.Contains(args[0], "c")
		if understood = understood && strings.Trim(args[0][1:], "celux") == "" && len(args[0]) > 1; strings.HasSuffix(args[0], "o") && len(args) > 1 {
			args = args[1:]
		}
	}
	if given = given && len(args) > 0; given {
		input = args[0]
	}
	if !given || !understood {
		r.add(Unknown, strings.Join(all, " "))
	}
	r.script(input, language)
}

// find's actions get names that are not on the line.
func (r *reader) find(words []word, input string) {
	for i := 1; i < len(words); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, words[i].text) {
			continue
		}
		start := i + 1
		for i = start; i < len(words) && words[i].text != ";" && (words[i].text != "+" || words[i-1].text != "{}"); {
			i++
		}
		r.add(Unknown, strings.Join(texts(words[start-1:i]), " "))
		r.run(words[start:i], input)
	}
}
