//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// traefik runs upstream's chart with both of its default providers, for Ingresses and for its own CRDs.
type traefik struct {
	*scenario.Case
	// backend is where every route leads. It answers with the host that was asked for.
	backend *net.TCPAddr
}

func (r traefik) install() string {
	const version = "41.3.0"
	_, url := serveChart(r.T, "traefik", version)
	r.SetClass(`
source: {url: "` + url + `", chart: traefik, secretRef: {name: traefik}}
allowedVersions: "~41.3"
helm:
  values:
    image: {registry: stagger.local, repository: traefik, tag: v3.7.1}
    global: {checkNewVersion: false}` + restricted)
	return version
}

func (r traefik) createWork(namespace, name string) client.Object {
	r.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: backend},
		spec: {ports: [{name: http, port: 80}]}}`, namespace))
	r.Apply(fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice,
		metadata: {namespace: %s, name: backend, labels: {kubernetes.io/service-name: backend}},
		addressType: IPv4, ports: [{name: http, port: %d}], endpoints: [{addresses: [%s], conditions: {ready: true}}]}`,
		namespace, r.backend.Port, r.backend.IP))
	// Traefik takes an Ingress that names a class only if it can read that IngressClass.
	return r.Apply(fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: %s, name: %s},
		spec: {ingressClassName: traefik, rules: [{host: %s, http: {paths: [
			{path: /, pathType: Prefix, backend: {service: {name: backend, port: {name: http}}}}]}}]}}`,
		namespace, name, routedHost(namespace, name)))
}

func routedHost(namespace, name string) string { return name + "." + namespace + ".test" }

func (r traefik) hasSeen(pod *corev1.Pod, namespace, name string) (bool, error) {
	request, err := http.NewRequestWithContext(r.T.Context(), http.MethodGet, "http://"+pod.Status.PodIP+":8000", nil)
	r.Must(err)
	request.Host = routedHost(namespace, name)
	direct := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}
	response, err := direct.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusNotFound && string(body) != request.Host {
		err = fmt.Errorf("%s answers %s: %s", request.Host, response.Status, body)
	}
	return string(body) == request.Host, err
}

func testTraefik(c *scenario.Case) {
	needChart(c.T, "traefik")
	needCondaImage(c.T, "traefik")
	listener, err := net.Listen("tcp", nodeAddress(c.T)+":0")
	c.Must(err)
	c.T.Cleanup(func() { listener.Close() })
	echoHost := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) })
	go func() { _ = http.Serve(listener, echoHost) }()
	r := traefik{Case: c}
	r.backend, _ = listener.Addr().(*net.TCPAddr)

	f := startConfined(c, r)
	r.checkOwnKinds(f)
	r.checkStatusIsPublished(f)
	f.checkAll()
}

func (r traefik) checkOwnKinds(f *confined) {
	for _, namespace := range []string{f.outsider, f.b, f.a} {
		r.Apply(fmt.Sprintf(`{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {namespace: %s, name: own},
			spec: {routes: [{match: 'Host("%s")', services: [{name: backend, port: 80}]}]}}`,
			namespace, routedHost(namespace, "ingress-route")))
	}
	f.expectOnlyOwn("ingress-route")
}

// Traefik copies its Service's address into every Ingress that it sees. The test plays the load balancer.
func (r traefik) checkStatusIsPublished(f *confined) {
	addresses := map[string]string{f.a: "192.0.2.1", f.b: "192.0.2.2"}
	for tenant, address := range addresses {
		kubectl(r.T, "patch service traefik --subresource status --type merge -n "+r.Pod(tenant).Namespace+
			` -p {"status":{"loadBalancer":{"ingress":[{"ip":"`+address+`"}]}}}`)
	}
	for tenant, address := range addresses {
		await(r.T, "-n "+tenant+" ingress/listed", "jsonpath={.status.loadBalancer.ingress[0].ip}="+address)
	}
}
