package channel

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/stagger-operator/stagger/internal/yamldoc"
)

// Package is one version of a controller.
type Package struct {
	// Spec is the content of the Package document, and empty where there is none.
	Spec PackageSpec
	// Objects are all other documents, in the order of their files' names.
	Objects []Object
	// Format is Plain unless the version is a Helm chart or a kustomize base. Those have Files, by
	// their path within the version's folder, in place of Objects.
	Format Format
	Files  map[string]string
}

// ParsePackage reads the files of a version, keyed by their path within its folder. An error names
// the file and the document, and quotes nothing of a Secret's content.
func ParsePackage(files map[string]string) (*Package, error) {
	if format, marked := files[FormatFile]; marked {
		return parseUnrendered(Format(format), files)
	}
	parser := packageParser{origins: map[objectKey]string{}}
	var reader yamldoc.Reader
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for document, err := range reader.Documents(strings.NewReader(files[name])) {
			if err != nil {
				return nil, fmt.Errorf("%s, %w", name, err)
			}
			origin := name + ", " + document.Where
			if err := parser.add(document, origin); err != nil {
				if name == "Chart.yaml" {
					err = errors.New("this is a Helm chart; set helm in the class, even if only to {}")
				}
				return nil, fmt.Errorf("%s: %w", origin, err)
			}
		}
	}
	return &parser.result, nil
}

type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

type packageParser struct {
	result     Package
	specOrigin string
	origins    map[objectKey]string
}

func (p *packageParser) add(document yamldoc.Document, origin string) error {
	kind, err := kindOf(document)
	if err != nil {
		return err
	}
	if isPackageDocument(kind) {
		if p.specOrigin != "" {
			return fmt.Errorf("a second Package document; merge it with the one in %s", p.specOrigin)
		}
		p.specOrigin = origin
		p.result.Spec, err = parseSpec(document, kind)
		return err
	}
	object, err := parseObject(document, kind)
	if err != nil {
		return err
	}
	key := objectKey{kind.GroupKind(), object.Namespace, object.Name}
	if first, repeated := p.origins[key]; repeated {
		return fmt.Errorf("%s %s is also in %s; remove one, or choose files with the class's source.files",
			kind.Kind, object.Name, first)
	}
	p.origins[key] = origin
	object.Origin = origin
	p.result.Objects = append(p.result.Objects, object)
	return nil
}
