// Package receiver plays a chat or an event sink on the loopback interface, for tests and the demo.
package receiver

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Path and Token stand for the secret parts of a webhook, which nothing may show.
const Path, Token = "/hooks/very-secret-path", "very-secret-token"

// Receiver serves HTTPS, and keeps every request.
type Receiver struct {
	server  *httptest.Server
	closing chan struct{}

	mu       sync.Mutex
	answer   http.HandlerFunc
	requests []Request
}

// Request is one request, whatever the answer to it was.
type Request struct {
	Time   time.Time
	Header http.Header
	Body   []byte
}

// Start gives a receiver that takes every message.
func Start() *Receiver {
	r := &Receiver{closing: make(chan struct{})}
	r.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || request.Method != http.MethodPost || request.URL.Path != Path {
			http.NotFound(w, request)
			return
		}
		r.mu.Lock()
		r.requests = append(r.requests, Request{Time: time.Now(), Header: request.Header, Body: body})
		answer := r.answer
		r.mu.Unlock()
		if answer != nil {
			answer(w, request)
		}
	}))
	return r
}

// Close also ends the requests that hang.
func (r *Receiver) Close() {
	close(r.closing)
	r.server.Close()
}

// Secret gives the Secret that a class's spec.notifications names, for the operator's namespace.
func (r *Receiver) Secret(namespace, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string][]byte{
		"url": []byte(r.server.URL + Path), "token": []byte(Token),
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}),
	}}
}

// Answer says how later requests are answered. With nil, they get 200.
func (r *Receiver) Answer(answer http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Hang is an answer that never comes.
func (r *Receiver) Hang(_ http.ResponseWriter, request *http.Request) {
	select {
	case <-request.Context().Done():
	case <-r.closing:
	}
}

// Requests gives those whose body has all the words, oldest first.
func (r *Receiver) Requests(words ...string) []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.requests), func(request Request) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(request.Body, []byte(word)) })
	})
}

// ChatText gives the lines that Slack would show for a request in its format.
func (r Request) ChatText() (string, error) {
	var message struct {
		Blocks []struct{ Text struct{ Text string } }
	}
	if err := json.Unmarshal(r.Body, &message); err != nil {
		return "", err
	}
	var lines []string
	for _, block := range message.Blocks {
		lines = append(lines, block.Text.Text)
	}
	return strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(strings.Join(lines, "\n")), nil
}

func (r Request) String() string { return string(r.Body) }
