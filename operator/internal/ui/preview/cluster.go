package preview

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/renderer"
	"github.com/stagger-operator/stagger/pkg/channel"
)

func (o *Options) readCluster(ctx context.Context, className string) (*inputs, error) {
	config, err := o.Cluster.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	namespace, _, err := o.Cluster.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	get := func(version schema.GroupVersion, resource, namespace, name string, into any) error {
		found, err := client.Resource(version.WithResource(resource)).Namespace(namespace).
			Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, into)
	}

	input := &inputs{class: &v1alpha1.ControllerClass{}, labelsKnown: true}
	if err := get(v1alpha1.GroupVersion, "controllerclasses", "", className, input.class); err != nil {
		return nil, fmt.Errorf("cannot read the class %s; check its name, or give its file with -f: %w", className, err)
	}
	switch err := get(corev1.SchemeGroupVersion, "namespaces", "", namespace, &input.namespace); {
	case apierrors.IsForbidden(err):
		input.namespace.Name, input.labelsKnown = namespace, false
	case err != nil:
		return nil, fmt.Errorf("cannot read the namespace %s; check -n: %w", namespace, err)
	}
	switch err := get(v1alpha1.GroupVersion, "contexts", namespace, className, &input.context); {
	case apierrors.IsNotFound(err):
		o.Warn("namespace %s has no Context %s; taking an empty one", namespace, className)
	case err != nil:
		return nil, fmt.Errorf("cannot read the Context: %w", err)
	}
	if policy.Format(input.class) != channel.Plain {
		apis, err := discovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return nil, err
		}
		input.cluster, err = renderer.Discover(apis)
		if err != nil {
			return nil, err
		}
	}
	if ref := input.class.Spec.Source.SecretRef; ref != nil && o.Channels == "" {
		var secret corev1.Secret
		if err := get(corev1.SchemeGroupVersion, "secrets", o.OperatorNamespace, ref.Name, &secret); err != nil {
			return nil, fmt.Errorf("cannot read the Secret of the class's source; set --operator-namespace, "+
				"or give a copy of the source with --channels: %w", err)
		}
		input.secret = secret.Data
	}
	if verify := input.class.Spec.Source.Verify; verify != nil && o.Channels == "" {
		var secret corev1.Secret
		err := get(corev1.SchemeGroupVersion, "secrets", o.OperatorNamespace, verify.SecretRef.Name, &secret)
		if err != nil {
			return nil, fmt.Errorf("cannot read the Secret of the class's source.verify; set --operator-namespace, "+
				"or give a copy of the source with --channels: %w", err)
		}
		input.signing = map[string][]byte{}
		maps.Copy(input.signing, secret.Data)
	}
	return input, nil
}
