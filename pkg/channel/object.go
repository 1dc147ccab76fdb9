package channel

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/stagger-operator/stagger/internal/yamldoc"
)

// Object is one manifest of a package, with its placeholders still in it.
type Object struct {
	// Origin says where it was written, such as "rbac.yaml, document 2".
	Origin           string
	GroupVersionKind schema.GroupVersionKind
	Namespace, Name  string
	// JSON is the whole object. Bytes take a tenth of the memory of maps, which counts in a package
	// of hundreds of CRDs.
	JSON []byte
}

// kindsByLowerCase finds the spelling of a built-in kind.
var kindsByLowerCase = sync.OnceValue(func() map[string]schema.GroupVersionKind {
	crd := schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	kinds := map[string]schema.GroupVersionKind{strings.ToLower(crd.String()): crd}
	for kind := range scheme.Scheme.AllKnownTypes() {
		kinds[strings.ToLower(kind.String())] = kind
	}
	return kinds
})

func kindOf(document yamldoc.Document) (schema.GroupVersionKind, error) {
	var none schema.GroupVersionKind
	apiVersion, err := document.Require("apiVersion")
	if err != nil {
		return none, fmt.Errorf("%w; if the file holds no manifests, leave it out with the class's source.files", err)
	}
	name, err := document.Require("kind")
	if err != nil {
		return none, err
	}
	if len(validation.IsDNS1035Label(strings.ToLower(name))) > 0 {
		return none, fmt.Errorf("%.64q is not a kind; write ASCII letters and digits, without placeholders", name)
	}
	groupVersion, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || groupVersion.Version == "" {
		return none, errors.New("apiVersion must be a version or a group and a version, such as v1 or apps/v1")
	}
	kind := groupVersion.WithKind(name)
	if meant, known := kindsByLowerCase()[strings.ToLower(kind.String())]; known && meant != kind {
		return none, fmt.Errorf("write apiVersion %s and kind %s, not %s and %s",
			meant.GroupVersion(), meant.Kind, apiVersion, name)
	}
	if kind.Group == "kustomize.config.k8s.io" {
		return none, errors.New("a package holds plain manifests: set kustomize in the class to have this base " +
			"built, or leave this file out with the class's source.files")
	}
	return kind, nil
}

func parseObject(document yamldoc.Document, kind schema.GroupVersionKind) (Object, error) {
	var like any = metav1.PartialObjectMetadata{}
	// Linking Helm adds the CRD kinds to the scheme, which must not change how a package is read.
	if typed, err := scheme.Scheme.New(kind); err == nil && kind.Group != "apiextensions.k8s.io" {
		like = typed
	}
	fields, err := document.Map(like)
	if err != nil {
		return Object{}, err
	}
	object := unstructured.Unstructured{Object: fields}
	if object.GetName() == "" {
		return Object{}, fmt.Errorf("the %s has no metadata.name", kind.Kind)
	}
	data, err := json.Marshal(fields)
	if err != nil {
		return Object{}, err
	}
	return Object{GroupVersionKind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), JSON: data}, nil
}
