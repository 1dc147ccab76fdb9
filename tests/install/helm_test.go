package install

import (
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

func TestUninstallKeepsCRDsAndRecords(t *testing.T) {
	need(t, "helm")
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	t.Setenv("KUBECONFIG", cluster.Kubeconfig)
	t.Setenv("KUBECACHEDIR", t.TempDir())

	// A name that YAML would take for a number.
	const namespace = "123"
	helm := func(command string) string { return run(t, "helm", strings.Fields("-n "+namespace+" "+command)...) }
	kubectl := func(command string) string {
		return run(t, cluster.KubectlPath, strings.Fields("-n "+namespace+" "+command)...)
	}

	helm("install stagger " + chart + " --create-namespace --set replicas=0")
	kubectl("label namespace " + namespace + " pod-security.kubernetes.io/enforce=restricted")
	helm("upgrade stagger " + chart + " -f " + allValues)
	// Pods are counted only once Pod Security has admitted them.
	kubectl("wait deployment/stagger-operator --for jsonpath={.status.replicas}=3 --timeout 2m")
	kubectl(
		"auth can-i update controllerclasses.stagger.dev --as system:serviceaccount:" + namespace + ":stagger-operator")
	kubectl("create configmap record")

	const lasting = "get crd,namespaces -o jsonpath={.items[*].metadata.uid}{.items[*].metadata.deletionTimestamp}"
	before := kubectl(lasting)
	helm("uninstall stagger")
	left := kubectl("get deployments,services,serviceaccounts,clusterroles,clusterrolebindings " +
		"-l app.kubernetes.io/name=stagger -o name")
	if left != "" {
		t.Errorf("the uninstall left %s", left)
	}
	if after := kubectl(lasting); after != before {
		t.Errorf("CRDs and namespaces were %s and are %s", before, after)
	}
	kubectl("get configmap record")
	kubectl("get contexts.stagger.dev,controllerclasses,reconcilewindows,clusterreconcilewindows")

	helm("install stagger " + chart)
	if after := kubectl(lasting); after != before {
		t.Errorf("a second install replaced a CRD or namespace: they were %s and are %s", before, after)
	}
}
