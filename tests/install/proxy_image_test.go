package install

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

var operatorDigest, proxyDigest = "sha256:" + strings.Repeat("ab", 32), "sha256:" + strings.Repeat("cd", 32)

func expectProxyImage(t *testing.T, all objects, want string) {
	t.Helper()
	args := typed[appsv1.Deployment](t, all, operator).Spec.Template.Spec.Containers[0].Args
	if !slices.Contains(args, "--proxy-image="+want) {
		t.Errorf("args %q do not name the proxy's image %s", args, want)
	}
}

func TestChartDerivesTheProxyImage(t *testing.T) {
	need(t, "helm")
	const release = "image.repository=example.com:5000/platform/op,image.tag=v1"
	for _, c := range []struct{ name, values, want string }{
		{"beside the operator", release, "example.com:5000/platform/stagger-proxy:v1"},
		{"no registry", "image.repository=op,image.tag=v1", "stagger-proxy:v1"},
		{"pinned", release + ",image.digest=" + operatorDigest, "example.com:5000/platform/stagger-proxy:v1"},
		{"own repository", release + ",proxyImage.repository=example.org/sidecar", "example.org/sidecar:v1"},
		{"own tag", release + ",proxyImage.tag=v2", "example.com:5000/platform/stagger-proxy:v2"},
		{
			"own digest", release + ",proxyImage.tag=v2,proxyImage.digest=" + proxyDigest,
			"example.com:5000/platform/stagger-proxy@" + proxyDigest,
		},
		{"values of an older chart", release + ",proxyImage=null", "example.com:5000/platform/stagger-proxy:v1"},
	} {
		t.Run(c.name, func(t *testing.T) { expectProxyImage(t, renderChart(t, "platform", "--set", c.values), c.want) })
	}
}

func TestManifestDerivesTheProxyImage(t *testing.T) {
	for _, c := range []struct{ name, arguments, want string }{
		{"beside the operator", "example.com:5000/platform/op:v1", "example.com:5000/platform/stagger-proxy:v1"},
		{"no registry", "op:v1", "stagger-proxy:v1"},
		{"a port and no tag", "example.com:5000/op", "example.com:5000/stagger-proxy"},
		{"a tag and a digest", "example.com/op:v1@" + operatorDigest, "example.com/stagger-proxy:v1"},
		{
			"named", "example.com/op@" + operatorDigest + " example.org/sidecar@" + proxyDigest,
			"example.org/sidecar@" + proxyDigest,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectProxyImage(t, parse(t, run(t, "scripts/manifest", strings.Fields(c.arguments)...)), c.want)
		})
	}
}

func TestManifestRefusesAProxyImageThatItCannotKnow(t *testing.T) {
	for want, arguments := range map[string][]string{
		"second argument": {"example.com:5000/op@" + operatorDigest},
		"usage":           {"example.com/op:v1", "two words"},
	} {
		out, err := try(t, "scripts/manifest", arguments...)
		if err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%q gave error %v and %d bytes to apply, want an error with %q", arguments, err, len(out), want)
		}
	}
}
