// Package config holds the manifests that install Stagger.
package config

import "embed"

// CRDs has the files crd/*.yaml, so that a manifest can be validated without a cluster.
//
//go:embed crd/*.yaml
var CRDs embed.FS
