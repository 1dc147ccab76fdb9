package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/stagger-operator/stagger/internal/textfile"
	"github.com/stagger-operator/stagger/operator/internal/render"
)

// helm takes the steps of helm template --include-crds.
type helm struct {
	files        []*archive.BufferedFile
	releaseName  string
	capabilities *common.Capabilities
	parser       parser
	schemas      schemas
	now          time.Time
}

func newHelm(job render.Job) (*helm, error) {
	h := &helm{releaseName: job.Settings.Class, parser: parser{}, schemas: schemas{}, now: time.Unix(0, 0).UTC()}
	var err error
	h.files, err = chartFiles(job.Files)
	if err != nil {
		return nil, err
	}
	decodeChart(h.files)
	h.capabilities, err = capabilitiesOf(job.Cluster)
	if err != nil {
		return nil, err
	}
	chart, err := loader.LoadFiles(h.files)
	if err != nil {
		return nil, fmt.Errorf("the chart is invalid: %w", err)
	}
	return h, h.checkInstallable(chart)
}

func capabilitiesOf(cluster render.Cluster) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if !cluster.Offline {
		capabilities.APIVersions = nil
	}
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, cluster.APIVersions)
	if cluster.KubeVersion != "" {
		version, err := common.ParseKubeVersion(cluster.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("%q is not a version of Kubernetes, such as 1.34.0", cluster.KubeVersion)
		}
		capabilities.KubeVersion = *version
	}
	return capabilities, nil
}

func (h *helm) checkInstallable(chart *chartv2.Chart) (problems error) {
	if chart.Metadata.Type == "library" {
		return errors.New("it is a library chart, which installs nothing")
	}
	wanted, have := chart.Metadata.KubeVersion, h.capabilities.KubeVersion
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, have.String()) {
		problems = fmt.Errorf("the chart needs Kubernetes %s (its kubeVersion), and this is %s", wanted, have.Version)
	}
	for _, dependency := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(),
			func(sub *chartv2.Chart) bool { return sub.Name() == dependency.Name }) {
			problems = errors.Join(problems,
				fmt.Errorf("the chart depends on %s, which is not in its charts folder; "+
					"run helm dependency build before publishing it", dependency.Name))
		}
	}
	return problems
}

// prepare loads the chart anew each time, because Helm removes the sub-charts that values turn off.
func (h *helm) prepare(
	namespace string, files []map[string]any, checkSchema bool,
) (*chartv2.Chart, common.Values, error) {
	values := map[string]any{}
	for _, file := range files {
		// Going through Helm's own reader gives numbers the types that templates expect.
		data, _ := json.Marshal(file) // It was decoded from JSON.
		loaded, err := loader.LoadValues(bytes.NewReader(data))
		if err != nil {
			return nil, nil, err
		}
		values = loader.MergeMaps(values, loaded)
	}
	chart, err := loader.LoadFiles(h.files)
	if err != nil {
		return nil, nil, err
	}
	if err := chartutil.ProcessDependencies(chart, values); err != nil {
		return nil, nil, err
	}
	options := common.ReleaseOptions{Name: h.releaseName, Namespace: namespace, Revision: 1, IsInstall: true}
	const skipHelmsCheck = true
	top, err := commonutil.ToRenderValuesWithSchemaValidation(chart, values, options, h.capabilities, skipHelmsCheck)
	if err == nil && checkSchema {
		merged, _ := top["Values"].(common.Values)
		err = h.schemas.validate(chart, merged)
	}
	return chart, top, oneLine(err)
}

func (h *helm) warnings() []string { return h.schemas.warnings() }

// oneLine keeps a message of Helm's together, since each line of a refusal is one problem.
func oneLine(err error) error {
	if err == nil {
		return nil
	}
	const atEachEnd = 800
	message := []rune(strings.Join(strings.Fields(err.Error()), " "))
	if len(message) > 3*atEachEnd {
		// Helm names the template first and the cause last, with every include between them.
		message = slices.Concat(message[:atEachEnd], []rune(" ... "), message[len(message)-atEachEnd:])
	}
	return errors.New(string(message))
}

// execution is one run of a chart's templates.
type execution struct {
	namespace   string
	values      []map[string]any
	checkSchema bool
	// skipped has the full names of templates that are left out.
	skipped map[string]bool
}

// execute calls onLookup in place of Helm's lookup, which then finds nothing.
func (h *helm) execute(run execution, onLookup func(call string) error) (*chartv2.Chart, map[string]string, error) {
	chart, top, err := h.prepare(run.namespace, run.values, run.checkSchema)
	if err != nil {
		return nil, nil, err
	}
	dropTemplates(chart, run.skipped)
	lookup := func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		return map[string]any{}, onLookup(fmt.Sprintf("lookup %q %q %q %q", apiVersion, kind, namespace, name))
	}
	// The real time could be the same in two builds, and hide that the chart's output depends on it.
	h.now = h.now.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
	now := func() time.Time { return h.now }
	renderer := engine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": lookup, "now": now}}
	texts, err := renderer.RenderWithContext(context.Background(), chart, top)
	return chart, texts, oneLine(err)
}

func dropTemplates(chart *chartv2.Chart, names map[string]bool) {
	// The aliases of one sub-chart share their list of templates.
	chart.Templates = slices.DeleteFunc(slices.Clone(chart.Templates), func(file *common.File) bool {
		return names[path.Join(chart.ChartFullPath(), file.Name)]
	})
	for _, sub := range chart.Dependencies() {
		dropTemplates(sub, names)
	}
}

func (h *helm) build(namespace string, values []map[string]any, checkSchema bool) (*release, error) {
	run := execution{namespace: namespace, values: values, checkSchema: checkSchema}
	var calls lookupCalls
	chart, texts, err := h.execute(run, calls.add)
	if err != nil {
		// The template may have failed only because its lookup found nothing.
		return nil, errors.Join(describe(h.locate(calls, run)), err)
	}
	built, notInstalled := &release{}, map[string]bool{}
	for _, crd := range chart.CRDObjects() {
		texts[crd.Filename] = string(textfile.Decode(crd.File.Data))
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			notInstalled[name] = true
			continue
		}
		before := len(built.objects)
		documents := releaseutil.SplitManifests(texts[name])
		order := slices.Collect(maps.Keys(documents))
		sort.Sort(releaseutil.BySplitManifestsOrder(order))
		for _, key := range order {
			objects, err := h.parser.parse(withinChart(name), documents[key])
			if err != nil {
				return nil, err
			}
			built.objects = append(built.objects, objects...)
		}
		written := built.objects[before:]
		notInstalled[name] = len(written) > 0 &&
			!slices.ContainsFunc(written, func(o object) bool { return !o.isTest() })
	}
	built.lookups = h.lookupsThatMatter(calls, run, notInstalled)
	return built, nil
}

// withinChart drops the chart's name from the front of a file's.
func withinChart(name string) string {
	_, rest, _ := strings.Cut(name, "/")
	return rest
}

var (
	condition = regexp.MustCompile(`\{\{-?\s*(?:else\s+)?if\s[^}]*`)
	valuePath = regexp.MustCompile(`\.Values\.(\w+(?:\.\w+)*)`)
)

func (h *helm) switchesOf(name string, values []map[string]any) (switches []valueSwitch) {
	chart, top, err := h.prepare("default", values, false)
	if err != nil {
		return nil
	}
	var visit func(chart *chartv2.Chart, prefix string)
	visit = func(chart *chartv2.Chart, prefix string) {
		for _, file := range chart.Templates {
			if withinChart(path.Join(chart.ChartFullPath(), file.Name)) != name {
				continue
			}
			conditions := bytes.Join(condition.FindAll(file.Data, -1), []byte(" "))
			for _, match := range valuePath.FindAllSubmatch(conditions, -1) {
				value, _ := top.PathValue("Values." + prefix + string(match[1]))
				if current, isBool := value.(bool); isBool {
					switches = append(switches, valueSwitch{path: prefix + string(match[1]), to: !current})
				}
			}
		}
		for _, sub := range chart.Dependencies() {
			visit(sub, prefix+sub.Name()+".")
		}
	}
	visit(chart, "")
	return switches
}
