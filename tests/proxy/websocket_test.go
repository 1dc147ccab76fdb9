package proxy_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
)

// dial gives the status code, and a connection if that is 101.
func (x *tenant) dial(path string) (*websocket.Conn, int) {
	x.Helper()
	options := &websocket.DialOptions{HTTPClient: x.overHTTP1(), HTTPHeader: http.Header{"Origin": {x.config.Host}}}
	//nolint:bodyclose // The connection has taken the body over.
	conn, response, err := websocket.Dial(x.Context(), x.config.Host+path, options)
	if response == nil {
		x.Fatal(err)
	}
	if conn != nil {
		conn.SetReadLimit(-1)
		x.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

// expectMessage waits for an event, or for the status with which the connection ends.
func (x *tenant) expectMessage(conn *websocket.Conn, want string) (version string) {
	x.Helper()
	ctx, cancel := context.WithTimeout(x.Context(), patience)
	defer cancel()
	kind, data, err := conn.Read(ctx)
	if err != nil {
		x.expect("the end", []string{websocket.CloseStatus(err).String()}, want)
		return ""
	}
	var event struct {
		Type   string
		Object corev1.ConfigMap
	}
	x.check(json.Unmarshal(data, &event))
	if kind != websocket.MessageText {
		x.Errorf("the message is %s", kind)
	}
	x.expect("the message", []string{event.Type + " " + event.Object.Name}, want)
	return event.Object.ResourceVersion
}

func TestAWatchOverAWebSocketHasOneMessageForEachEvent(t *testing.T) {
	x := parallel(t)
	conn, _ := x.dial(watchFrom + x.get(http.StatusOK, configMaps).Metadata.ResourceVersion)
	x.put(x.c, "third", 0)
	x.put(x.b, "large", 900<<10)
	x.expectMessage(conn, "ADDED large")
	x.put(x.a, "small", 0)
	version := x.expectMessage(conn, "ADDED small")
	conn.CloseRead(t.Context())
	x.check(conn.Ping(t.Context()))

	conn, _ = x.dial("/api/v1/namespaces/" + x.a + "/configmaps?watch=true&labelSelector=" + ours)
	x.expectMessage(conn, "ADDED small")

	x.put(x.b, "later", 0)
	conn, _ = x.dial(watchFrom + version + "&timeoutSeconds=2")
	x.expectMessage(conn, "ADDED later")
	x.expectMessage(conn, "StatusNormalClosure")
}

func TestAWatchOverAWebSocketEndsAsAnyOtherDoes(t *testing.T) {
	x := parallel(t)
	conn, _ := x.dial(watchFrom + "1")
	x.expectMessage(conn, "ERROR ")
	x.expectMessage(conn, "StatusNormalClosure")

	conn, _ = x.dial("/api/v1/persistentvolumes?watch=true&timeoutSeconds=1")
	x.expectMessage(conn, "StatusNormalClosure")

	if _, code := x.dial("/api/v1/secrets?watch=true"); code != http.StatusForbidden {
		t.Errorf("a watch that RBAC refuses gives %d", code)
	}
}
