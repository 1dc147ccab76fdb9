package integration_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
)

func TestAChartsSchemaFetchesNothingAndStatusSaysWhatWentUnchecked(t *testing.T) {
	c := parallel(t, "schema-ref")
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the operator asked for %s", r.URL)
	}))
	t.Cleanup(server.Close)
	repository, source := c.ChartRepository("example")
	files := c.PlayedChart("1.0.0")
	files["values.schema.json"] = fmt.Sprintf(
		`{"properties": {"resources": {"$ref": "%s/k8s.json#/definitions/Resources"}}}`, server.URL)
	repository.Publish("example", "1.0.0", chartrepo.Pack(files))
	c.SetClass(fmt.Sprintf(`{source: %s, allowedVersions: "<2.0.0", %s}`, source, watchesTenant))
	c.Await(c.Tenant("a", ""), Runs("1.0.0"))
	warnings := strings.Join(c.AwaitClass(Ready, On("1.0.0")).Status.Warnings, "\n")
	if !strings.Contains(warnings, "went unchecked: #/properties/resources") {
		t.Errorf("the warnings are %q", warnings)
	}
}
