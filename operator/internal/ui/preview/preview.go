// Package preview works out what the operator would apply for one namespace, without the operator.
// It is what kubectl stagger render and kubectl stagger check do.
package preview

import (
	"cmp"
	"context"
	"errors"
	"io"

	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// Options say where a class and its versions are read.
type Options struct {
	// Files hold the class, and may hold its Context, Namespace and Secret. The name - stands for
	// Stdin. Without any, these are read from Cluster.
	Files []string
	Stdin io.Reader
	// Cluster also gives the tenant's namespace.
	Cluster           *genericclioptions.ConfigFlags
	OperatorNamespace string
	// FallbackNamespace is for files that name no namespace. Where it is empty, that is an error.
	FallbackNamespace string
	// Channels is a folder to read in place of the class's source.
	Channels string
	// KubeVersion replaces the version that a chart sees, and APIVersions add to its API list.
	KubeVersion string
	APIVersions []string
	// ProxyImage stands for the operator's flag.
	ProxyImage string
	// Warn gets what the user should know but is no error.
	Warn func(format string, args ...any)
}

// NewJob reads a class and lists its source. The class's name may be empty if the files hold only one.
func NewJob(ctx context.Context, o Options, className string) (*Job, error) {
	read := o.readFiles
	if len(o.Files) == 0 {
		if className == "" {
			return nil, errors.New("name a class in the cluster, or give its file with -f")
		}
		read = o.readCluster
	}
	input, err := read(ctx, className)
	if err != nil {
		return nil, err
	}
	input.cluster.KubeVersion = cmp.Or(o.KubeVersion, input.cluster.KubeVersion)
	input.cluster.APIVersions = append(input.cluster.APIVersions, o.APIVersions...)
	input.proxyImage = o.ProxyImage
	return newJob(ctx, input, o.Channels, o.Warn)
}
