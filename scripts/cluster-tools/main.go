// Command cluster-tools installs the programs of a local cluster and prints their paths, one a line.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/stagger-operator/stagger/tests/harness/clustertools"
)

func main() {
	node := flag.Bool("node", false, "also the scheduler, the kubelet and kube-proxy")
	flag.Parse()
	log.SetFlags(0)

	servers := []string{"kube-apiserver", "kube-controller-manager"}
	if *node {
		servers = append(servers, "kube-scheduler", "kubelet", "kube-proxy")
	}
	paths, err := clustertools.Find(context.Background(), servers...)
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range slices.Sorted(maps.Values(paths)) {
		fmt.Println(path)
	}
}
