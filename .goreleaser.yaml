# `goreleaser release --snapshot --clean` builds the archives into dist/.
version: 2
project_name: recrawl

builds:
  - main: ./cmd/recrawl
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    ignore: [{ goos: windows, goarch: arm64 }]

archives:
  - formats: [tar.gz]
    format_overrides: [{ goos: windows, formats: [zip] }]
    files:
      - README.md
      - CHANGELOG.md
      - docs/*
      - { src: internal/command/assets/files/chart.LICENSE.md, dst: docs, strip_parent: true }

changelog:
  disable: true
