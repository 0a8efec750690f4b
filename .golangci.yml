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
    rules:
      # A plugin's methods have the signatures of the SDK's interfaces.
      - { path: "examples/plugins/|subscriber/", linters: [unparam] }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/recrawl/recrawl]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
