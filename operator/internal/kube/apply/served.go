package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// An object outlives the API version that it was applied in. This file finds it in another.

// isUnserved tells a 404 for a whole API version from one for an object, which names the object.
func isUnserved(err error) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || !errors.As(err, &status) {
		return meta.IsNoMatchError(err)
	}
	details := status.Status().Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

func ignoreMissing(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// servedVersion gives the preferred version in which the cluster serves a kind now, or "" for none.
// It asks discovery, because the REST mapper never forgets a version.
func (x *Index) servedVersion(kind schema.GroupKind) (string, error) {
	groups, err := x.apis.ServerGroups()
	if err != nil {
		return "", err
	}
	for _, group := range groups.Groups {
		if group.Name != kind.Group {
			continue
		}
		for _, version := range group.Versions {
			list, err := x.apis.ServerResourcesForGroupVersion(version.GroupVersion)
			if client.IgnoreNotFound(err) != nil {
				return "", err
			}
			if err == nil && slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool {
				return resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/")
			}) {
				return version.Version, nil
			}
		}
	}
	return "", nil
}

// inServedVersion makes a request, and makes it again in another version if the first is not served.
func (x *Index) inServedVersion(ref inventory.Ref, request func(inventory.Ref) error) error {
	err := request(ref)
	if !isUnserved(err) {
		return err
	}
	kind := ref.GVK()
	version, discoveryErr := x.servedVersion(kind.GroupKind())
	switch {
	case discoveryErr != nil:
		return discoveryErr
	case version == "":
		return err
	}
	ref.APIVersion = schema.GroupVersion{Group: kind.Group, Version: version}.String()
	err = request(ref)
	if isUnserved(err) {
		// Discovery lags behind. This must not read as "not found", or the object would be forgotten.
		return errors.New("the versions in which the cluster serves " + kind.Kind + " are changing")
	}
	return err
}

// servedClient keeps the watch of one kind going when the cluster stops serving its version.
// Resource versions are the same in every API version, so the watch misses nothing.
type servedClient struct {
	client.WithWatch
	index *Index
	kind  schema.GroupVersionKind
}

func (c *servedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return c.request(list, func() error { return c.WithWatch.List(ctx, list, options...) })
}

func (c *servedClient) Watch(
	ctx context.Context, list client.ObjectList, options ...client.ListOption,
) (events watch.Interface, _ error) {
	err := c.request(list, func() (err error) {
		events, err = c.WithWatch.Watch(ctx, list, options...)
		return err
	})
	return events, err
}

func (c *servedClient) request(list client.ObjectList, send func() error) error {
	return c.index.inServedVersion(inventory.Ref{APIVersion: c.kind.GroupVersion().String(), Kind: c.kind.Kind},
		func(ref inventory.Ref) error {
			list.GetObjectKind().SetGroupVersionKind(ref.GVK().GroupVersion().WithKind(ref.Kind + "List"))
			return send()
		})
}
