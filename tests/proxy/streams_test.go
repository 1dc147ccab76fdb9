package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

func pod(node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named("pod"), Spec: corev1.PodSpec{NodeName: node, ServiceAccountName: "controller",
		Containers: []corev1.Container{{Name: "main", Image: "none.test/none"}}}}
}

// startPod makes a pod whose kubelet echoes what is sent to exec, and has a log of one line that never ends.
func (x *tenant) startPod() (path string) {
	x.Helper()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if strings.HasPrefix(r.URL.Path, "/containerLogs/") {
			fmt.Fprintln(w, "first line")
			_ = control.Flush()
			<-r.Context().Done()
		} else if connection, buffered, err := control.Hijack(); err == nil {
			defer connection.Close()
			fmt.Fprint(connection, "HTTP/1.1 101 Switching Protocols\r\n"+
				"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n")
			_, _ = io.Copy(connection, buffered)
		}
	}))
	x.Cleanup(func() {
		kubelet.CloseClientConnections()
		kubelet.Close()
	})
	node := &corev1.Node{ObjectMeta: named(x.a)}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	_, err := admin.CoreV1().Nodes().Create(x.Context(), node, create)
	x.check(err)
	_, err = admin.CoreV1().Pods(x.a).Create(x.Context(), pod(node.Name), create)
	x.check(err)
	x.grant(x.a, rule("", "pods/log", []string{"get"}))
	x.grant(x.a, rule("", "pods/exec", []string{"create"}))
	return "/api/v1/namespaces/" + x.a + "/pods/pod"
}

// overHTTP1 returns a client that can upgrade its connections.
func (x *tenant) overHTTP1() *http.Client {
	x.Helper()
	config := rest.CopyConfig(x.config)
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	x.check(err)
	return client
}

func TestLogsAndExecAreStreamed(t *testing.T) {
	x := parallel(t)
	path := x.startPod()
	x.http = x.overHTTP1()
	log := x.send(http.MethodGet, path+"/log?follow=true", "")
	defer log.Body.Close()
	line, err := bufio.NewReader(log.Body).ReadString('\n')
	x.check(err)
	x.expect("the log", []string{log.Proto, line}, "HTTP/1.1", "first line\n")

	exec := x.send(http.MethodPost, path+"/exec?command=cat&stdin=true&stdout=true", "",
		"Connection", "Upgrade", "Upgrade", "SPDY/3.1")
	defer exec.Body.Close()
	stream, upgraded := exec.Body.(io.ReadWriter)
	if !upgraded {
		t.Fatalf("exec gave %s", exec.Status)
	}
	fmt.Fprintln(stream, "echo")
	line, err = bufio.NewReader(stream).ReadString('\n')
	x.check(err)
	x.expect("what exec returns", []string{line}, "echo\n")
}
