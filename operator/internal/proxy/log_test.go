package proxy

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
)

func TestOtherLinesCannotFloodTheLog(t *testing.T) {
	var out bytes.Buffer
	library := libraryLog(limited(slog.New(slog.NewJSONHandler(&out, nil))))
	library.Print("http: TLS handshake error from 127.0.0.1:1: EOF")
	if out.Len() > 0 {
		t.Errorf("a client that only connected was logged: %s", &out)
	}
	for range 2000 {
		library.Print("http: TLS handshake error from 127.0.0.1:1: remote error: tls: bad certificate")
	}
	if lines := strings.Count(out.String(), "bad certificate"); lines == 0 || lines > 100 {
		t.Errorf("got %d lines", lines)
	}
}
