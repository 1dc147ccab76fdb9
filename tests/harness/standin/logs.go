package standin

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// newLogServer gives the part of a kubelet's API that serves logs. It does not serve until it is started.
func (n *Node) newLogServer() (server *httptest.Server, port int32) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.serveLog)
	server = httptest.NewUnstartedServer(routes)
	address, _ := server.Listener.Addr().(*net.TCPAddr)
	return server, int32(address.AddrPort().Port())
}

// serveLog plays a container's log: the pod's Log annotation, then a line that names the image and the run.
func (n *Node) serveLog(w http.ResponseWriter, r *http.Request) {
	pods, query := n.pods.Pods(r.PathValue("namespace")), r.URL.Query()
	pod, err := pods.Get(r.PathValue("pod"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool {
		return status.Name == r.PathValue("container")
	})
	if i < 0 {
		http.NotFound(w, r)
		return
	}
	status := statuses[i]
	run := status.RestartCount + 1
	if query.Get("previous") == "true" {
		run--
	}
	lines := append(slices.Collect(strings.Lines(pod.Annotations[Log])),
		fmt.Sprintf("run %d of %s\n", run, status.Image))
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	_, _ = fmt.Fprint(w, strings.Join(lines, ""))
	if query.Get("follow") != "true" {
		return
	}
	_ = http.NewResponseController(w).Flush()
	for err == nil && r.Context().Err() == nil {
		time.Sleep(50 * time.Millisecond)
		_, err = pods.Get(pod.Name)
	}
	_, _ = fmt.Fprintln(w, "ended")
}
