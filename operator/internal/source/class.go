package source

import (
	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// SpecOf returns the Spec for a class's source, without Dir and what comes from Secrets.
func SpecOf(written v1alpha1.Source, format channel.Format) Spec {
	return Spec{URL: written.URL, Ref: written.Ref, Path: written.Path, Chart: written.Chart, Format: format}
}
