package channel

import (
	"fmt"
	"maps"
	"strings"

	"github.com/stagger-operator/stagger/internal/textfile"
)

// Format says what a version is made of.
type Format string

const (
	// Plain is manifests with placeholders.
	Plain Format = ""
	// Helm is one chart archive, or the files of an unpacked chart.
	Helm Format = "helm"
	// Kustomize is a kustomize base.
	Kustomize Format = "kustomize"
)

// FormatFile holds the Format of a version that is not Plain. Stagger adds it to the files that it
// fetches, so that a stored version says by itself how it must be read.
const FormatFile = ".stagger-format"

// packageFile may hold a Package document beside a chart or a base.
const packageFile = "package.yaml"

func parseUnrendered(format Format, files map[string]string) (*Package, error) {
	if format != Helm && format != Kustomize {
		return nil, fmt.Errorf("the format %.40q is unknown to this release of Stagger", format)
	}
	pkg := &Package{Format: format, Files: maps.Clone(files)}
	delete(pkg.Files, FormatFile)
	if content, found := files[packageFile]; found && mentionsStagger(content) {
		described, err := ParsePackage(map[string]string{packageFile: content})
		if err != nil {
			return nil, err
		}
		pkg.Spec = described.Spec
	}
	return pkg, nil
}

// mentionsStagger tells a Package document from an upstream file that happens to have its name.
func mentionsStagger(content string) bool {
	return strings.Contains(strings.ToLower(textfile.Decode(content)), packageKind.Group+"/")
}
