package integration_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

// largeCRD has 20 kB of fields, whose random descriptions compress badly.
func largeCRD(number int) string {
	var fields []string
	for field := range 80 {
		var description strings.Builder
		for range 8 {
			description.WriteString(rand.Text() + " ")
		}
		fields = append(fields, fmt.Sprintf("field%d: {type: string, description: %q}", field, description.String()))
	}
	return strings.NewReplacer("things", fmt.Sprintf("things%d", number), "Thing", fmt.Sprintf("Thing%d", number),
		"CLASS.", fmt.Sprintf("g%d.CLASS.", number/10)).
		Replace(ThingCRD(strings.Join(fields, ", ")))
}

// peakMemory is known on Linux only.
func peakMemory(pid int) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return string(regexp.MustCompile(`VmHWM:.*`).Find(status))
}

func TestAPackageOf600CRDs(t *testing.T) {
	if os.Getenv("STAGGER_LARGE") == "" {
		t.Skip("set STAGGER_LARGE=1 and run this test alone: its CRDs slow the cluster for every other")
	}
	const crds = 600
	c := world.Case(t, "large")
	documents := []string{Workload{PodSpec: OwnAccount}.String(), Access}
	for number := range crds {
		documents = append(documents, largeCRD(number))
	}
	size := len(strings.Join(documents, ""))
	if size < 12e6 {
		t.Fatalf("the package has only %d bytes", size)
	}
	c.Publish("1.0.0", documents...)
	c.Channel("stable", "1.0.0")
	start := time.Now()
	c.SetClass("")
	a := c.Tenant("a", "")
	// In steps, since a busy API server takes longer over all of them than any one wait may.
	for want := 50; want <= crds; want += 50 {
		c.Eventually(func() error {
			found := &metav1.PartialObjectMetadataList{}
			found.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
			err := c.Client.List(t.Context(), found, client.MatchingLabels{api.ClassLabel: c.Name})
			if err != nil || len(found.Items) < want {
				time.Sleep(time.Second) // the list itself is a load
				return errors.Join(fmt.Errorf("%d of %d CRDs are applied", len(found.Items), crds), err)
			}
			return nil
		})
	}
	t.Logf("the CRDs are applied after %s", time.Since(start).Round(time.Second))
	c.Await(a, Runs("1.0.0"))
	c.AwaitClass(Ready)
	parts := len(blobsOf(c))
	t.Logf("%.1f MB in %d Secrets; running after %s; %s",
		float64(size)/1e6, parts, time.Since(start).Round(time.Second), peakMemory(c.OperatorPid()))
	if parts < 5 {
		t.Errorf("the package is stored in %d Secrets", parts)
	}

	// Only the stored copy can serve the next tenant.
	requests := recordRequests(c)
	whileDown(c, func() { c.Must(os.RemoveAll(filepath.Join(c.Channels, c.Name))) })
	start = time.Now()
	c.Await(c.Tenant("b", ""), Runs("1.0.0"))
	t.Logf("after a restart without the source, another tenant runs after %s; %s",
		time.Since(start).Round(time.Second), peakMemory(c.OperatorPid()))
	for _, request := range requests() {
		if request.IsWrite() && request.Resource == "customresourcedefinitions" {
			t.Fatalf("after the restart: %s", request)
		}
	}
}
