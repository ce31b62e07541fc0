# Which calls run unattended (allow), wait for you (review), or never run (deny).
# Deny beats review, review beats allow, and a tool that no rule names is denied.
#
# "proviso init" sorted the tools by their names and their servers' own hints, and
# neither is proof: read the lists, and move what is in the wrong one. A change takes
# effect within a second, and "proviso policy check" finds mistakes.
version: 1

rules:

  - name: bank-changes
    review: true
    tools:
      - bank/credit_check
      - bank/sanctions_screen
      - bank/pay
      - bank/add_payee
      - bank/refund
      - bank/lend
      - bank/wire
      - bank/deposit
  - name: bank-context # not tools: what else the server and your client ask of each other
    allow: true
    tools:
      - bank/roots/list
      - bank/elicitation/create
  - name: bank-sampling # the server asks to use your client's model
    review: true
    tools:
      - bank/sampling/createMessage
  # What the rules below do not hold back.
  - name: host-reading
    tools: [host/read, host/list, host/search, host/shell, host/other/*]
    allow: true
  - name: host-searches-over-off-limits
    tools: [host/search, host/shell]
    review: >-
      (tool == "search" || commands(args.command).exists(c, c.name in ["grep", "rg", "git"])) &&
      args.paths.exists(p, tables.off_limits.exists(o, o.inDir(p)))
  - name: host-elsewhere
    tools: [host/read, host/list, host/search, host/shell]
    review: '!args.paths.all(p, tables.projects.exists(d, p.inDir(d)))'
  # Codex does not say where a command runs, unless it begins "cd /folder &&".
  - name: host-commands-in-unknown-folders
    tools: [host/shell]
    review: '!has(args.dir)'
  - name: host-commands
    tools: [host/shell]
    review: >-
      !commands(args.command).all(c,
        c.name == "<" || c.name == ">" && c.args == ["/dev/null"] ||
        c.name in tables.read_only &&
        c.args.all(a, !a.startsWith("-") || a.matches("^(" + tables.read_only[c.name] + ")$")) &&
        (c.name != "git" || c.args[?0].orValue("") in ["status", "diff", "log", "show"]) &&
        (c.name != "sed" || c.args[?0].orValue("") == "-n" && c.args[?1].orValue("").matches(r"^\d+(,(\d+|\$))?p$")))
  - name: host-changes
    tools: [host/write, host/edit, host/fetch, host/powershell, host/mcp/*]
    review: true
  - name: host-other-tools
    tools: [host/other/*]
    review: '!(args.name in tables.harmless)'
  - name: host-off-limits
    tools: [host/*]
    deny: args.paths.exists(p, tables.off_limits.exists(o, p.inDir(o)) || cleanPath(p).lowerAscii().matches(tables.off_limits_names))
  - name: host-off-limits-commands
    tools: [host/shell]
    deny: >-
      commands(args.command).exists(c, c.name.lowerAscii().matches(r"(^|/)proviso([.]exe)?$") ||
        c.args.exists(a, a.lowerAscii().matches(tables.off_limits_names)))
tables:
  # Where the agent may read unattended. Write each path with its links resolved.
  projects:
    - @WORK@/home/project
  # What it may not touch, even with approval.
  off_limits:
    - @BIN@/proviso
    - @WORK@/home/.config/proviso
    - @WORK@/home/.claude/settings.json
    - @WORK@/home/.claude.json
    - @WORK@/home/.codex/hooks.json
    - @WORK@/home/.codex/config.toml
    - @WORK@/home/.gemini/settings.json
    - @WORK@/initialized/proviso.yaml
    - @WORK@/initialized/policy.yaml
    - @WORK@/initialized/.proviso
    - @WORK@/initialized/.proviso/secrets.yaml
  # The same by name, wherever they are. This also catches some mentions in a
  # command whose effect is not known, but no list can catch them all.
  off_limits_names: '(^|[/:])(proviso[.]ya?ml|[.]proviso|[.]mcp[.]json|[.]claude[.]json|[.]claude/settings[^/]*|[.]codex/(config[.]toml|hooks[.]json)|[.]gemini/settings[.]json|managed-settings[.](json|d))(/|$)'
  # Commands that only read, each with the options that it may be given. Left out are
  # those that write, run a program, follow links, or read a list of files.
  read_only:
    cat: '-[nbsA]+'
    cut: '-[cdf].*'
    echo: '-[ne]+|--+.*'
    find: '-(i?name|i?path|type|maxdepth|mindepth|size|empty|not|o|a|prune|print)'
    git: '-([bnpsuw]|[nU]?\d+|sb)|--(|short|branch|porcelain|oneline|stat|name-only|name-status|cached|staged|graph|decorate|all|no-color)'
    grep: '-[rnliEFwvcoHhqsIe]+|-[ABCm]\d*|--((include|exclude|exclude-dir)=.*)?'
    head: '-[nc]?\d*'
    ls: '-[alhtrSd1AF]+'
    nl: '-ba'
    pwd: '-P'
    rg: '-[nliFwvcoSseg]+|-[ABCm]\d*|-t\w*|--(|files|hidden|no-heading|line-number|type|glob(=.*)?)'
    sed: '-n'
    sort: '-[nrufhV]+'
    tail: '-[nc]?\d*'
    wc: '-[lwcm]+'
  # The hosts' tools that only keep notes or ask you.
  harmless: [TodoWrite, TaskCreate, TaskGet, TaskUpdate, TaskList, ToolSearch, AskUserQuestion, EnterPlanMode, ExitPlanMode,
    update_plan, request_user_input, write_todos, update_topic, ask_user, enter_plan_mode, exit_plan_mode, complete_task]
