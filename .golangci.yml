version: "2"

run:
  build-tags: [e2e, chaos]

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errorlint
  - forbidigo
  - gocritic
  - lll
  - misspell
  - nolintlint
  - unconvert
  - usestdlibvars
  - wastedassign
  settings:
    # The import rules of docs/dev/architecture.md. A package is matched by prefix, or exactly with $,
    # and the longer match of allow and deny wins.
    depguard:
      rules:
        api:
          list-mode: lax
          files:
          - "${base-path}/api/**"
          allow:
          - github.com/stagger-operator/stagger/api/
          deny:
          - pkg: github.com/stagger-operator/stagger/
            desc: api imports nothing else of this module
        model:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/model/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/model/
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/
            desc: model imports only api and pkg
        render:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/render/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/model/
          - github.com/stagger-operator/stagger/operator/internal/render$
          - github.com/stagger-operator/stagger/operator/internal/render/
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/
            desc: render imports only model, api and pkg
        decide:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/decide/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/decide/
          - github.com/stagger-operator/stagger/operator/internal/model/
          - github.com/stagger-operator/stagger/operator/internal/render$
          - github.com/stagger-operator/stagger/operator/internal/render/
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/
            desc: decide imports only render, model, api and pkg
        source:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/source/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/source
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/
            desc: source imports only api and pkg
        kube:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/kube/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/kube/
          - github.com/stagger-operator/stagger/operator/internal/model/
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/
            desc: kube imports only model, api and pkg
        renderer:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/renderer/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/model/
          - github.com/stagger-operator/stagger/operator/internal/render$
          - github.com/stagger-operator/stagger/operator/internal/render/
          - github.com/stagger-operator/stagger/operator/internal/renderer
          - github.com/stagger-operator/stagger/operator/internal/source/signature$
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/
            desc: renderer imports only render, source/signature, model, api and pkg
        buildinfo:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/buildinfo/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/buildinfo
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/
            desc: buildinfo imports no other package of the operator
        proxy:
          list-mode: lax
          files:
          - "${base-path}/operator/cmd/stagger-proxy/**"
          - "${base-path}/operator/internal/proxy/**"
          allow:
          - github.com/stagger-operator/stagger/operator/internal/buildinfo$
          - github.com/stagger-operator/stagger/operator/internal/model/refusal$
          - github.com/stagger-operator/stagger/operator/internal/proxy
          deny:
          - pkg: github.com/stagger-operator/stagger/
            desc: the proxy runs beside every controller, so it imports only model/refusal and buildinfo
          - pkg: helm.sh/
            desc: the proxy runs beside every controller, so it links no Helm
        state:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/state/**"
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/internal/app
            desc: state is below app
          - pkg: github.com/stagger-operator/stagger/operator/internal/controllers
            desc: state is below the controllers
          - pkg: github.com/stagger-operator/stagger/operator/internal/ui
            desc: the operator does not import ui
        # Tests are left out, because an external test imports its own package.
        controllers:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/controllers/**"
          - "!$test"
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/internal/app
            desc: app builds the controllers
          - pkg: github.com/stagger-operator/stagger/operator/internal/controllers
            desc: controllers never import each other; share through state, or wake the other through an interface
          - pkg: github.com/stagger-operator/stagger/operator/internal/ui
            desc: the operator does not import ui
        app:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/app/**"
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/internal/ui
            desc: the operator does not import ui
        ui:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/ui/**"
          deny:
          - pkg: github.com/stagger-operator/stagger/operator/internal/app
            desc: ui never imports controllers, which app would bring in
          - pkg: github.com/stagger-operator/stagger/operator/internal/controllers
            desc: ui never imports controllers
        no-client:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/model/**"
          - "${base-path}/operator/internal/render/**"
          - "${base-path}/operator/internal/decide/**"
          - "${base-path}/operator/internal/ui/explain/**"
          allow:
          - k8s.io/client-go/kubernetes/scheme$
          deny:
          - pkg: k8s.io/client-go
            desc: this package holds no client; let the caller pass in what it has read
          - pkg: net/http
            desc: this package holds no client; let the caller pass in what it has read
          - pkg: sigs.k8s.io/controller-runtime
            desc: this package holds no client; let the caller pass in what it has read
        no-clock:
          list-mode: lax
          files:
          - "${base-path}/operator/internal/model/**"
          - "${base-path}/operator/internal/render/**"
          - "${base-path}/operator/internal/decide/**"
          - "${base-path}/operator/internal/ui/explain/**"
          - "!$test"
          deny:
          - pkg: k8s.io/utils/clock
            desc: this package reads no clock; take the time as an argument
    forbidigo:
      analyze-types: true
      forbid:
      - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$
        msg: this package reads no clock; take the time as an argument
      - pattern: ^v1\.(Now|NowMicro)$
        pkg: ^k8s\.io/apimachinery/pkg/apis/meta/v1$
        msg: this package reads no clock; take the time as an argument
    # An if or a switch may begin with a := declaration, and with no other statement.
    gocritic:
      disable-all: true
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/scripts/lintrules/rules.go
          failOn: all
    lll:
      line-length: 120
      tab-width: 4
    staticcheck:
      dot-import-whitelist: [github.com/stagger-operator/stagger/tests/harness/scenario]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Leaves out errors that nobody can act on: those of Close and of printing.
    presets: [std-error-handling]
    rules:
    # Only the pure packages may not read the clock, and their tests may.
    - linters: [forbidigo]
      path-except: ^operator/internal/(model|render|decide|ui/explain)/
    - linters: [forbidigo]
      path: _test\.go$
    # controller-gen reads a marker from one line.
    - linters: [lll]
      source: '^\s*// \+kubebuilder:'
    # A URL cannot be wrapped, so it may have a comment line to itself.
    - linters: [lll]
      source: '^\s*// https?://\S+$'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
