version: "2"

run:
  build-tags: [e2e, chaos]

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - durationcheck
  - errorlint
  - misspell
  - nolintlint
  - unconvert
  - usestdlibvars
  - wastedassign
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/stagger-operator/stagger/tests/harness/scenario]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Leaves out errors that nobody can act on: those of Close and of printing.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
