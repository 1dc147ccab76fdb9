// Package proxy lets a controller that expects a whole cluster run with rights in only one or two namespaces.
// It has no rights of its own and is no security boundary: it passes on the caller's credentials, and RBAC decides.
package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/stagger-operator/stagger/operator/internal/buildinfo"
	"github.com/stagger-operator/stagger/operator/internal/proxy/merge"
	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
	"github.com/stagger-operator/stagger/operator/internal/proxy/refusals"
	"github.com/stagger-operator/stagger/operator/internal/proxy/statedir"
	"github.com/stagger-operator/stagger/operator/internal/proxy/upstream"
)

const (
	// rememberedVersions take 512 KiB, in memory and again in the state folder.
	rememberedVersions = 8192
	shutdownTimeout    = 5 * time.Second
	maxStreams         = 1000
	uploadWindow       = 64 << 10
)

// Options are the program's flags.
type Options struct {
	Listen netip.AddrPort
	// APIServer is a host and a port.
	APIServer    string
	CAFile       string
	Namespaces   []string
	ClusterRules []Rule
	StateDir     string
	LinkDir      string
	Links        []string
}

// Run serves until ctx ends, and then until the short requests under way have been answered.
func Run(ctx context.Context, options Options, logger *slog.Logger) error {
	if err := os.MkdirAll(options.StateDir, 0o755); err != nil {
		return err
	}
	certificate, ownCA, err := statedir.Certificate(options.StateDir, options.Listen.Addr().AsSlice())
	if err != nil {
		return fmt.Errorf("preparing the certificate: %w", err)
	}
	account, err := statedir.NewServiceAccount(options.StateDir, ownCA, options.LinkDir, options.Links)
	if err != nil {
		return fmt.Errorf("preparing the ServiceAccount's folder: %w", err)
	}
	readCA := func() ([]byte, error) {
		ca, err := os.ReadFile(options.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the cluster's CA: %w", err)
		}
		return ca, account.SetClusterCA(ca)
	}
	if _, err := readCA(); err != nil {
		return err
	}
	store, err := positions.Open(filepath.Join(options.StateDir, "positions"), rememberedVersions)
	if err != nil {
		return err
	}
	defer store.Close()

	h := newHandler(ctx, options, upstream.NewTransport(options.APIServer, readCA), store, logger)
	// The controller starts as soon as this succeeds, so its files have to be there already.
	listener, err := net.Listen("tcp4", options.Listen.String())
	if err != nil {
		return err
	}
	logger.Info("Listening", "address", options.Listen.String(), "namespaces", h.scope.namespaces,
		"version", buildinfo.Version())
	return serve(ctx, listener, &http.Server{
		Handler:           h,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:          libraryLog(h.logger),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:      maxStreams,
			MaxReceiveBufferPerStream: uploadWindow,
			// Every stream has room, so that uploads that wait for the API server cannot stall the others.
			MaxReceiveBufferPerConnection: maxStreams * uploadWindow,
			MaxReadFrameSize:              16 << 10,
		},
	})
}

func newHandler(stopping context.Context, options Options, direct http.RoundTripper, store *positions.Store,
	logger *slog.Logger,
) *handler {
	h := &handler{
		scope:     newScope(options.Namespaces, options.ClusterRules),
		discovery: upstream.NewDiscovery(direct),
		logger:    limited(logger),
		stopping:  stopping,
	}
	h.transport = refusals.NewTransport(direct, h.discovery, h.scope.namespaces, logger)
	h.merger = &merge.Merger{Transport: h.transport, Positions: store}
	h.passOn = newReverseProxy(h.transport, h.logger)
	return h
}

func serve(ctx context.Context, listener net.Listener, server *http.Server) error {
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
