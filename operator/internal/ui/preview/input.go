package preview

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/internal/yamldoc"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

const maxFileBytes = 16 << 20

// inputs are what the operator would know about one Context.
type inputs struct {
	proxyImage string
	class      *v1alpha1.ControllerClass
	context    v1alpha1.Context
	namespace  corev1.Namespace
	// labelsKnown is false where no Namespace was given.
	labelsKnown bool
	secret      map[string][]byte
	// signing is the data of the Secret of source.verify.
	signing map[string][]byte
	// cluster is what a chart is told.
	cluster render.Cluster
}

// fileDocuments is all that the files of -f hold.
type fileDocuments struct {
	classes    []v1alpha1.ControllerClass
	contexts   []v1alpha1.Context
	namespaces []corev1.Namespace
	secrets    []corev1.Secret
}

func (o *Options) readFiles(ctx context.Context, className string) (*inputs, error) {
	var documents fileDocuments
	var reader yamldoc.Reader
	for _, name := range o.Files {
		data, err := o.readFile(name)
		if err != nil {
			return nil, err
		}
		if name == "-" {
			name = "standard input"
		}
		data, err = asTyped(data)
		if err != nil {
			return nil, fmt.Errorf("%s, %w", name, err)
		}
		empty := true
		for document, err := range reader.Documents(bytes.NewReader(data)) {
			empty = false
			if err != nil {
				return nil, fmt.Errorf("%s, %w", name, err)
			}
			used, err := documents.add(ctx, document)
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", name, document.Where, err)
			}
			if !used {
				o.Warn("%s, %s: skipped, since the kind %q has no part in rendering", name, document.Where,
					document.Text("kind"))
			}
		}
		// A Context that went missing would otherwise render as the default one.
		if empty {
			return nil, fmt.Errorf("%s is empty; leave out its -f, or put a manifest in it", name)
		}
	}
	return documents.choose(className, *o.Cluster.Namespace, o.FallbackNamespace)
}

func (o *Options) readFile(name string) ([]byte, error) {
	stream := o.Stdin
	if name != "-" {
		file, err := os.Open(name) //nolint:gosec // The user names the file.
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		stream = file
	}
	data, err := io.ReadAll(io.LimitReader(stream, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; -f takes a class and a Context, and --channels the packages",
			name, maxFileBytes>>20)
	}
	return data, err
}

func (d *fileDocuments) add(ctx context.Context, document yamldoc.Document) (used bool, err error) {
	apiVersion, err := document.Require("apiVersion")
	if err != nil {
		return false, err
	}
	kind, err := document.Require("kind")
	if err != nil {
		return false, err
	}
	for _, known := range []struct {
		apiVersion, kind string
		// resource names the CRD whose schema applies, if any.
		resource string
		decode   func() error
	}{
		{
			v1alpha1.GroupVersion.String(),
			"ControllerClass",
			"controllerclasses",
			func() error { return appendDocument(&d.classes, document) },
		},
		{
			v1alpha1.GroupVersion.String(),
			"Context",
			"contexts",
			func() error { return appendDocument(&d.contexts, document) },
		},
		{"v1", "Namespace", "", func() error { return appendDocument(&d.namespaces, document) }},
		{"v1", "Secret", "", func() error { return appendDocument(&d.secrets, document) }},
	} {
		if !strings.EqualFold(kind, known.kind) {
			continue
		}
		if kind != known.kind || apiVersion != known.apiVersion {
			return false, fmt.Errorf("write apiVersion %s and kind %s, not %s and %s",
				known.apiVersion, known.kind, apiVersion, kind)
		}
		if err := known.decode(); err != nil || known.resource == "" {
			return true, err
		}
		return true, validateSchema(ctx, document, known.resource)
	}
	return false, nil
}

func appendDocument[T any](list *[]T, document yamldoc.Document) error {
	var decoded T
	err := document.Decode(&decoded)
	*list = append(*list, decoded)
	return err
}

// choose picks the documents that concern one class and namespace.
func (d *fileDocuments) choose(className, namespace, fallbackNamespace string) (*inputs, error) {
	classes := slices.DeleteFunc(d.classes, func(c v1alpha1.ControllerClass) bool {
		return className != "" && c.Name != className
	})
	switch {
	case len(classes) == 0:
		return nil, fmt.Errorf("the files hold no %s; add its file with -f",
			strings.TrimSpace("ControllerClass "+className))
	case len(classes) > 1:
		return nil, errors.New(
			"the files hold more than one ControllerClass; name one as the argument, and give it only once")
	}
	input := &inputs{class: &classes[0], cluster: render.Cluster{Offline: true}}

	anyContext := len(d.contexts) > 0
	contexts := slices.DeleteFunc(d.contexts, func(c v1alpha1.Context) bool {
		return c.Name != input.class.Name || (namespace != "" && c.Namespace != "" && c.Namespace != namespace)
	})
	switch {
	case len(contexts) > 1:
		return nil, fmt.Errorf(
			"the files hold more than one Context %s; choose its namespace with -n, and give it only once",
			input.class.Name)
	case len(contexts) == 1:
		input.context = contexts[0]
	case anyContext:
		return nil, fmt.Errorf(
			"no Context in the files is named %s, like its class, and is in the namespace of -n; correct its metadata",
			input.class.Name)
	}

	input.namespace.Name = cmp.Or(namespace, input.context.Namespace)
	if input.namespace.Name == "" && len(d.namespaces) == 1 {
		input.namespace.Name = d.namespaces[0].Name
	}
	input.namespace.Name = cmp.Or(input.namespace.Name, fallbackNamespace)
	if input.namespace.Name == "" {
		return nil, errors.New("no namespace to render for; add -n NAMESPACE")
	}
	for _, candidate := range d.namespaces {
		if candidate.Name == input.namespace.Name {
			input.namespace, input.labelsKnown = candidate, true
		}
	}
	if ref := input.class.Spec.Source.SecretRef; ref != nil {
		input.secret = d.secretData(ref.Name)
	}
	if verify := input.class.Spec.Source.Verify; verify != nil {
		input.signing = d.secretData(verify.SecretRef.Name)
	}
	return input, nil
}

func (d *fileDocuments) secretData(name string) map[string][]byte {
	index := slices.IndexFunc(d.secrets, func(s corev1.Secret) bool { return s.Name == name })
	if index < 0 {
		return nil
	}
	data := map[string][]byte{}
	maps.Copy(data, d.secrets[index].Data)
	for key, value := range d.secrets[index].StringData {
		data[key] = []byte(value)
	}
	return data
}
