// Command kubectl-stagger is Stagger's plugin for kubectl.
package main

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // Kubeconfigs may name an OIDC provider.

	"github.com/stagger-operator/stagger/operator/internal/ui/cli"
)

func main() { os.Exit(cli.Main()) }
