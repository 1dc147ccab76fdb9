package integration_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	. "github.com/stagger-operator/stagger/tests/harness/scenario"
	"github.com/stagger-operator/stagger/tests/harness/signing"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const verifies = "verify: {secretRef: {name: CLASS}}"

func trust(c *Case, name string, key *signing.Key) {
	c.T.Helper()
	c.Apply(fmt.Sprintf(
		"{apiVersion: v1, kind: Secret, metadata: {name: CLASS, namespace: stagger-system}, data: {%s: %s}}",
		name, base64.StdEncoding.EncodeToString([]byte(key.Public))))
}

func unverified(words ...string) Want {
	return Is(api.ConditionSourceReady, false, api.ReasonVerificationFailed, words...)
}

// awaitSigner waits until status has a version, with a signer that starts as given.
func awaitSigner(c *Case, version, signer string) {
	c.T.Helper()
	c.Eventually(func() error {
		class := c.Class()
		err := c.Get(class)
		if err != nil || !slices.ContainsFunc(class.Status.Signatures, func(s api.VersionSignature) bool {
			return s.Version == version && strings.HasPrefix(s.Signer, signer) && (s.Signer == "") == (signer == "")
		}) {
			return errors.Join(err, fmt.Errorf("the signatures are %v", class.Status.Signatures))
		}
		return nil
	})
}

func TestOnlyASignedArtifactIsRolledOut(t *testing.T) {
	c := parallel(t, "signed")
	old, next, registry := signing.NewKey(t), signing.NewKey(t), signing.StartRegistry(t, true)
	publish := func(versions ...string) string {
		files := map[string]string{"stable": "manifests: [{version: " + strings.Join(versions, "}, {version: ") + "}]"}
		for _, version := range versions {
			files["packages/"+c.Name+"/"+version+"/manifest.yaml"] = Workload{}.String()
		}
		return registry.PushFiles("channels:latest", files)
	}
	class := func(verify string) {
		c.SetClass(fmt.Sprintf(`source: {url: "oci://%s/channels:latest", interval: 1s, %s}`, registry.Host, verify))
	}
	first := publish("1.0.0", "1.1.0")
	class("")
	a, b := c.Tenant("a", "version: 1.0.0"), c.Tenant("b", "")
	c.Await(a, Runs("1.0.0"))
	c.Await(b, Runs("1.1.0"))
	podOfA, podOfB := c.Pod(a), c.Pod(b)

	// Both versions are stored, and neither has been verified.
	class(verifies)
	c.AwaitClass(unverified("Secret signed not found"))
	trust(c, "old.pub", old)
	c.SetContext(a, "version: 1.1.0")
	c.AwaitClass(unverified(first + " is not signed"))
	c.Await(a, Runs("1.0.0"), Waits(api.ReasonVerificationFailed))
	c.StillRuns(a, podOfA)

	old.Sign(t, first, signing.Bundle)
	c.Await(a, Runs("1.1.0"))
	awaitSigner(c, "1.1.0", "key old.pub")

	next.Sign(t, publish("1.0.0", "1.1.0", "1.2.0"), signing.Tag)
	c.AwaitClass(unverified("a key that the Secret of source.verify does not hold"))
	c.Sync(b)
	c.StillRuns(b, podOfB)

	trust(c, "next.pub", next)
	c.Await(b, Runs("1.2.0"))
	awaitSigner(c, "1.1.0", "key next.pub")

	// What only a withdrawn key has signed no longer counts.
	trust(c, "old.pub", old)
	awaitSigner(c, "1.2.0", "")
	c.Await(b, Runs("1.2.0"))
}

func TestAnUnsignedVersionOfAChartHoldsUpNoOther(t *testing.T) {
	c := parallel(t, "signedchart")
	key, registry := signing.NewKey(t), signing.StartRegistry(t, false)
	key.Sign(t, registry.PushChart("charts/example:1.0.0", chartrepo.Pack(c.PlayedChart("1.0.0"))), signing.Bundle)
	newer := registry.PushChart("charts/example:1.1.0", chartrepo.Pack(c.PlayedChart("1.1.0")))
	trust(c, "cosign.pub", key)
	c.SetClass(fmt.Sprintf(
		`{source: {url: "oci://%s/charts", chart: example, interval: 1s, %s}, allowedVersions: "<2", %s}`,
		registry.Host, verifies, watchesTenant))
	a := c.Tenant("a", "")
	c.Await(a, Runs("1.0.0"))
	c.AwaitClass(unverified(newer + " is not signed"))

	plugin, err := testcluster.Build(t.Context(), "./operator/cmd/kubectl-stagger")
	c.Must(err)
	for _, command := range []string{"render", "check"} {
		for version, signed := range map[string]bool{"1.0.0": true, "1.1.0": false} {
			cmd := exec.CommandContext(t.Context(), plugin, command, c.Name, "-n", a, "--version", version)
			cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "HOME="+t.TempDir())
			out, err := cmd.CombinedOutput()
			if (err == nil) != signed || strings.Contains(string(out), "is not signed") == signed {
				t.Errorf("%s of %s: %v: %.300s", command, version, err, out)
			}
		}
	}

	key.Sign(t, newer, signing.Bundle)
	c.Await(a, Runs("1.1.0"))
	c.AwaitClass(Is(api.ConditionSourceReady, true, ""))
}
