package main

import (
	"strings"
	"testing"
)

func environment(host, port string) func(string) string {
	return func(name string) string {
		return map[string]string{"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}[name]
	}
}

var valid = []string{"--listen=127.0.0.2:6443", "--namespaces=a,b"}

func TestTheAPIServersAddress(t *testing.T) {
	for host, want := range map[string]string{
		"127.0.0.1": "127.0.0.1:6443", "::1": "[::1]:6443", "[::1]": "[::1]:6443", "localhost": "localhost:6443",
		"": "", "127.0.0.2": "",
	} {
		options, _, err := parseFlags(valid, environment(host, "6443"))
		if options.APIServer != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and the error %v, want %q", host, options.APIServer, err, want)
		}
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	for _, bad := range []string{
		"--listen=0.0.0.0:6443", "--listen=[::1]:6443", "--listen=127.0.0.1:0", "--namespaces=", "--namespaces=a,b,c",
		"--namespaces=a/b", "--cluster-rules={", `--cluster-rules=[{"verbs":["*"]}]`, "--links=../token",
		"--links=ca.crt", "stray",
	} {
		_, _, err := parseFlags(append(valid, bad), environment("localhost", "443"))
		if name, _, _ := strings.Cut(bad, "="); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got the error %v", bad, err)
		}
	}
}
