package renderer

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/stagger-operator/stagger/operator/internal/render"
)

// Discover asks a cluster for what Helm would tell a chart about it.
func Discover(client discovery.DiscoveryInterface) (render.Cluster, error) {
	version, err := client.ServerVersion()
	if err != nil {
		return render.Cluster{}, fmt.Errorf("reading the cluster's version: %w", err)
	}
	groups, lists, err := client.ServerGroupsAndResources()
	// As in Helm, an aggregated API that is down does not stop the rest.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return render.Cluster{}, fmt.Errorf("reading the cluster's API list: %w", err)
	}
	cluster := render.Cluster{KubeVersion: version.GitVersion}
	for _, group := range groups {
		for _, served := range group.Versions {
			cluster.APIVersions = append(cluster.APIVersions, served.GroupVersion)
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			cluster.APIVersions = append(cluster.APIVersions, list.GroupVersion+"/"+resource.Kind)
			if !resource.Namespaced && !strings.Contains(resource.Name, "/") {
				cluster.ClusterScoped = append(cluster.ClusterScoped,
					schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind().String())
			}
		}
	}
	slices.Sort(cluster.APIVersions)
	slices.Sort(cluster.ClusterScoped)
	cluster.APIVersions, cluster.ClusterScoped = slices.Compact(cluster.APIVersions),
		slices.Compact(cluster.ClusterScoped)
	return cluster, nil
}
