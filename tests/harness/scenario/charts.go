package scenario

import (
	"fmt"

	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
)

// ChartRepository serves an empty chart repository until the test ends. source is a class's
// spec.source that reads the named chart from it, in flow style.
func (c *Case) ChartRepository(chart string) (repository *chartrepo.Server, source string) {
	c.T.Helper()
	repository = chartrepo.Start()
	c.T.Cleanup(repository.Close)
	c.Apply(fmt.Sprintf(
		"{apiVersion: v1, kind: Secret, metadata: {name: CLASS, namespace: stagger-system}, stringData: {ca.crt: %q}}",
		repository.CA()))
	return repository, fmt.Sprintf("{url: %q, chart: %s, secretRef: {name: CLASS}, interval: 1s}",
		repository.URL, chart)
}

// PlayedChart returns the files of the example chart without its CRD and with an image that the
// stand-in node only plays. It needs the value watchNamespace: ${NAMESPACE}.
func (c *Case) PlayedChart(version string) map[string]string {
	c.T.Helper()
	files, err := chartrepo.Example(version)
	c.Must(err)
	delete(files, "crds/widgets.yaml")
	files["values.yaml"] = "{image: {repository: registry.test/played}, logLevel: info, resources: {}}"
	return files
}

// PublishFiles puts a version with any files, such as a chart's, into the source, and into no channel.
func (c *Case) PublishFiles(version string, files map[string]string) {
	c.T.Helper()
	for name, content := range files {
		c.WriteSource("packages/CLASS/"+version+"/"+name, content)
	}
}
