version: "2"

run:
  build-tags: [interop]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: unreachable-code
        - name: superfluous-else
  exclusions:
    presets:
      - std-error-handling # closing and printing, where there is nobody left to tell
    paths:
      - node_modules

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
