version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    generated: strict
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/recrawl/recrawl]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
