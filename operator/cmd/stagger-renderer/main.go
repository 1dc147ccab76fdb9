// Command stagger-renderer renders one Helm chart or kustomize base, or checks one artifact's
// signatures, for stagger-operator, which expects it in its own folder. It is a program of its own so
// that the operator stays small, and survives a template that never ends.
package main

import (
	"fmt"
	"os"

	"github.com/stagger-operator/stagger/operator/internal/buildinfo"
	"github.com/stagger-operator/stagger/operator/internal/render/chart"
	"github.com/stagger-operator/stagger/operator/internal/renderer"
	"github.com/stagger-operator/stagger/operator/internal/source/sigstore"
)

func main() {
	renderer.ServeIfChild(chart.Render, sigstore.Verify)
	fmt.Fprintln(os.Stderr, renderer.ProgramName, buildinfo.String(),
		"is started by stagger-operator. To render a chart yourself, run kubectl stagger render.")
	os.Exit(2)
}
