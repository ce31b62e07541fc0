version: "2"

run:
  timeout: 10m
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Output for people, where a failure has nowhere to be reported.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # These only give back what was read from.
        - (*database/sql.Rows).Close
        - (io.ReadCloser).Close
    exhaustive:
      default-signifies-exhaustive: true
      ignore-types: '^(reflect|go/token|cel\.dev/.*|.*/jsontext)\.' # libraries' long lists of kinds
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/proviso-gate/proviso]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
