//go:build e2e

package e2e

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
)

// sealedSecretsClass is that of examples/sealed-secrets, with a repository and a registry that the cluster can reach.
func sealedSecretsClass(t testing.TB, url string, values ...string) string {
	example, err := os.ReadFile("examples/sealed-secrets/class.yaml")
	must(t, err)
	values = append(values, "image: {registry: stagger.local, repository: sealed-secrets-controller}")
	return strings.NewReplacer(
		"url: https://bitnami.github.io/sealed-secrets",
		"url: "+url+"\n    secretRef: {name: sealed-secrets}\n    interval: 3s",
		"    values:\n", "    values:\n      "+strings.Join(values, "\n      ")+"\n",
	).Replace(string(example))
}

func TestUpstreamChart(t *testing.T) {
	const charts = realCharts + "/sealed-secrets"
	needUpstream(t, "sealed-secrets")
	needChart(t, "sealed-secrets")
	const older, newer = "2.18.4", "2.18.5"
	site := newInstallation(t, defaultNamespace)
	site.follow(t, "With Helm")
	repository, url := serveChart(t, "sealed-secrets", older, newer)
	apply(t, sealedSecretsClass(t, url, "keyrenewperiod: ${RENEW}")+`
  values: {RENEW: 720h}
  tenantValues: [RENEW]
  logReaders: [{kind: User, name: "${NAMESPACE}-developer"}]
  rollout: {progressDeadline: 75s}`)

	a, b := newSealer(t, "team-a", `{"version": "`+older+`"}`), newSealer(t, "team-b", `{}`)
	a.awaitVersion(t, older, "0.36.1")
	b.awaitVersion(t, newer, "0.36.6")
	untouched := pods(t, b.namespace)
	keyOfA, keyOfB := a.publicKey(t), b.publicKey(t)
	a.seal(t, "first", keyOfA)
	b.seal(t, "first", keyOfB)
	a.awaitUnsealed(t, "first")
	b.awaitUnsealed(t, "first")

	for _, pair := range []struct {
		own, other sealer
		othersKey  *rsa.PublicKey
	}{{a, b, keyOfB}, {b, a, keyOfA}} {
		own, keys := pair.own, "get secrets -l sealedsecrets.bitnami.com/sealed-secrets-key -o name -n "
		controller := " --as system:serviceaccount:" + own.home(t) + ":sealed-secrets"
		if found := kubectl(t, keys+own.home(t)+controller); len(strings.Fields(found)) != 1 {
			t.Errorf("the controller of %s has the keys %q, want one", own.namespace, found)
		}
		for _, command := range []string{
			keys + pair.other.home(t) + controller,
			keys + pair.other.home(t) + own.asTenant(),
			keys + own.home(t) + own.asTenant(),
		} {
			if _, err := tryKubectl("", command); err == nil || !strings.Contains(err.Error(), "Forbidden") {
				t.Errorf("kubectl %s gives %v", command, err)
			}
		}
		own.seal(t, "for-the-other", pair.othersKey)
		awaitOutput(t,
			"-n "+own.namespace+" get sealedsecret for-the-other -o jsonpath={.status.conditions[0].message}",
			"no key could decrypt")
	}

	a.apply(t, `{"version": "`+older+`", "paused": true}`)
	await(t, a.context(), "condition=Paused")
	a.seal(t, "during-pause", keyOfA)
	b.seal(t, "during-pause", keyOfB)
	b.awaitUnsealed(t, "during-pause")
	left, unsealed := pods(t, a.namespace), kubectl(t, "-n "+a.namespace+" get secret during-pause --ignore-not-found")
	if left+unsealed != "" {
		t.Errorf("the paused tenant has the pods %q and the Secret %q", left, unsealed)
	}

	// The key outlives the pause and the upgrade.
	a.apply(t, `{}`)
	a.awaitVersion(t, newer, "0.36.6")
	a.awaitUnsealed(t, "during-pause")

	a.apply(t, `{"values": {"RENEW": "now-and-then"}}`)
	awaitOutput(t, "get "+a.context()+" -o jsonpath={.status.conditions}", "RolledBack")
	awaitOutput(t, "stagger logs --failed -n "+a.namespace+a.asTenant(), `invalid duration "now-and-then"`)
	a.apply(t, `{}`)
	awaitOutput(t, "get "+a.context()+" -o jsonpath={.status.phase}", "Running")

	// This version's pod is Ready, and it fails every SealedSecret. One of the three was failing before.
	const broken, class = "2.18.6", "controllerclass/sealed-secrets"
	kubectl(t, "patch "+class+` --type merge `+
		`-p {"spec":{"rollout":{"waves":[{"name":"canary","namespaces":["team-a"],"soak":"1h"}],`+
		`"checks":{"objects":{"grace":"10s"}}}}}`)
	await(t, class,
		"jsonpath={.status.observedGeneration}="+kubectl(t, "get "+class+" -o jsonpath={.metadata.generation}"))
	repository.Publish("sealed-secrets", broken, withoutGetOnSecrets(t, charts, newer, broken))
	awaitOutput(t, "-n "+a.namespace+" get sealedsecret first -o jsonpath={.status.conditions[0].message}",
		`cannot get resource "secrets"`)
	halt := awaitOutput(t, "get "+class+` -o jsonpath={.status.conditions[?(@.reason=="Halted")].message}`,
		"the rollback cured that")
	if !strings.Contains(halt,
		"2 of 3 objects are broken: SealedSecret during-pause (no longer ready), SealedSecret first") {
		t.Errorf("the class says: %s", halt)
	}
	await(t, a.context(), "jsonpath={.status.currentVersion}="+newer)
	a.seal(t, "after-rollback", keyOfA)
	a.awaitUnsealed(t, "after-rollback")

	if now := pods(t, b.namespace); now == "" || now != untouched {
		t.Errorf("the bystander's pods are %q; they were %q", now, untouched)
	}
	site.removeFully(t, "Uninstall with Helm")
}

// withoutGetOnSecrets gives a release of the chart as another version, whose Role for the tenant lacks one verb.
func withoutGetOnSecrets(t *testing.T, folder, from, version string) []byte {
	dir := t.TempDir()
	must(t, exec.Command("tar", "-xzf", filepath.Join(folder, "sealed-secrets-"+from+".tgz"), "-C", dir).Run())
	files, err := chartrepo.Read(filepath.Join(dir, "sealed-secrets"))
	must(t, err)
	files["Chart.yaml"] = strings.Replace(files["Chart.yaml"], "version: "+from, "version: "+version, 1)
	files["templates/role.yaml"] = strings.Replace(files["templates/role.yaml"],
		"- get\n      - list\n      - create\n", "- list\n      - create\n", 1)
	return chartrepo.Pack(files)
}

// A sealer is a tenant of sealed-secrets, whose developer has the edit role.
type sealer struct{ namespace string }

func newSealer(t *testing.T, namespace, spec string) sealer {
	s := sealer{namespace}
	kubectl(t, "create namespace "+namespace)
	kubectl(t, "-n "+namespace+" create rolebinding developer --clusterrole edit --user "+namespace+"-developer")
	awaitOutput(t, "auth can-i create contexts.stagger.dev -n "+namespace+s.asTenant(), "yes")
	s.apply(t, spec)
	return s
}

func (s sealer) asTenant() string { return " --as " + s.namespace + "-developer" }

func (s sealer) context() string { return "-n " + s.namespace + " ctx/sealed-secrets" }

func (s sealer) home(t *testing.T) string {
	t.Helper()
	return kubectl(t, "get "+s.context()+" -o jsonpath={.status.controllerNamespace}")
}

func (s sealer) apply(t *testing.T, spec string) {
	t.Helper()
	_, err := tryKubectl(fmt.Sprintf(`{"apiVersion": "stagger.dev/v1alpha1", "kind": "Context",
		"metadata": {"name": "sealed-secrets", "namespace": %q}, "spec": %s}`, s.namespace, spec),
		"apply --server-side -f -"+s.asTenant())
	must(t, err)
}

// awaitVersion also asks the program itself, through its log.
func (s sealer) awaitVersion(t *testing.T, chart, program string) {
	t.Helper()
	await(t, s.context(), "jsonpath={.status.currentVersion}="+chart)
	await(t, s.context(), "condition=Ready")
	awaitOutput(t, "stagger logs -n "+s.namespace+s.asTenant(), "version="+program)
}

func (s sealer) publicKey(t *testing.T) *rsa.PublicKey {
	t.Helper()
	served := awaitOutput(t,
		"get --raw /api/v1/namespaces/"+s.home(t)+"/services/sealed-secrets:http/proxy/v1/cert.pem", "CERTIFICATE")
	certificates, err := cert.ParseCertsPEM([]byte(served))
	must(t, err)
	key, _ := certificates[0].PublicKey.(*rsa.PublicKey)
	return key
}

func (s sealer) plaintext(name string) []byte { return []byte(name + " of " + s.namespace) }

// seal writes what kubeseal would: the length of an RSA-wrapped session key, that key, and the text under AES-GCM.
func (s sealer) seal(t *testing.T, name string, key *rsa.PublicKey) {
	t.Helper()
	session := []byte(rand.Text() + rand.Text())[:32]
	wrapped, err := rsa.EncryptOAEP(sha256.New(), rand.Reader, key, session, []byte(s.namespace+"/"+name))
	must(t, err)
	block, err := aes.NewCipher(session)
	must(t, err)
	gcm, err := cipher.NewGCM(block)
	must(t, err)
	sealed := append(binary.BigEndian.AppendUint16(nil, uint16(len(wrapped))), wrapped...)
	sealed = gcm.Seal(sealed, make([]byte, gcm.NonceSize()), s.plaintext(name), nil)
	apply(t, fmt.Sprintf(`{"apiVersion": "bitnami.com/v1alpha1", "kind": "SealedSecret",
  "metadata": {"name": %q, "namespace": %q},
		"spec": {"encryptedData": {"text": %q}}}`, name, s.namespace, base64.StdEncoding.EncodeToString(sealed)))
}

func (s sealer) awaitUnsealed(t *testing.T, name string) {
	t.Helper()
	awaitOutput(t, "-n "+s.namespace+" get secret "+name+" -o jsonpath={.data.text}"+s.asTenant(),
		base64.StdEncoding.EncodeToString(s.plaintext(name)))
}
