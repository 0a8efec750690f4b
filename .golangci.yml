version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - lll
    - misspell
    - nakedret
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    # Imports point down the map in docs/architecture.md.
    depguard:
      rules:
        below-the-command:
          files: ["**/batch/**", "**/internal/engine/**", "**/plugins/**", "**/stats/**", "!$test"]
          deny:
            - { pkg: github.com/recrawl/recrawl/internal/command, desc: only the command may use it }
        below-the-engine:
          files: ["**/internal/base/**", "**/spider/*.go", "**/extensions/**", "!$test"]
          deny:
            - { pkg: github.com/recrawl/recrawl/batch, desc: the engine builds on this package }
            - { pkg: github.com/recrawl/recrawl/internal/engine, desc: the engine builds on this package }
            - { pkg: github.com/recrawl/recrawl/internal/command, desc: the command builds on this package }
        frontier:
          files: ["**/internal/engine/frontier/**", "!$test"]
          deny:
            - { pkg: github.com/recrawl/recrawl/spider, desc: the frontier knows no pages }
            - { pkg: github.com/recrawl/recrawl/internal/base/fetch, desc: the frontier knows no pages }
            - { pkg: github.com/recrawl/recrawl/internal/engine, desc: the frontier stands alone }
        extract:
          files: ["**/internal/engine/extract/**", "!$test"]
          deny:
            - { pkg: github.com/recrawl/recrawl/internal/engine/download, desc: extraction needs no network }
    gocognit:
      min-complexity: 25
    gocritic:
      enabled-checks: [evalOrder, ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/internal/lint/rules.go
    lll:
      line-length: 140
    misspell:
      ignore-rules: [cancelled]
    nakedret:
      max-func-lines: 0
  exclusions:
    generated: strict
    rules:
      # A plugin's methods have the signatures of the SDK's interfaces.
      - { path: "examples/plugins/|subscriber/", linters: [unparam] }
      # A table of cases reads best with one case on each line.
      - { path: "_test\\.go$|storetest/", linters: [lll, gocognit] }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/recrawl/recrawl]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
