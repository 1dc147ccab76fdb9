// Package channel reads Stagger's channels and packages, and resolves versions against them.
//
// The layout is that of kubebuilder-declarative-pattern:
//
//	channels/stable                            manifests: [{name: example, version: 1.2.3}]
//	channels/packages/example/1.2.3/*.yaml     plain manifests, and at most one Package document
//
// Versions are plain strings. Nothing here reads a file, the network or the clock.
package channel
