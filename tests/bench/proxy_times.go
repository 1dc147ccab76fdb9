package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"
)

const proxySamples = 500

// endpoint is the API server, or the proxy in front of it.
type endpoint struct {
	host   string
	client *http.Client
}

func (e *endpoint) connect(config *rest.Config) (err error) {
	config = rest.CopyConfig(config)
	// The proxy asks for no compression of a merged list, and a direct one should cost the API server the same.
	config.DisableCompression = true
	e.host = config.Host
	e.client, err = rest.HTTPClientFor(config)
	return err
}

func (e endpoint) open(ctx context.Context, path string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.host+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return response.Body, nil
}

func (e endpoint) read(ctx context.Context, path string) (size int64, err error) {
	body, err := e.open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	return io.Copy(io.Discard, body)
}

func (b *proxyBench) measureTimes() error {
	if err := b.write("listed", 10, 1<<10); err != nil {
		return err
	}
	const selector = "set=listed"
	get := []string{"/api/v1/namespaces/" + proxyNamespaces[0] + "/configmaps/listed0"}
	list := []string{allConfigMaps + selector}
	var listEach []string
	for _, namespace := range proxyNamespaces {
		listEach = append(listEach, "/api/v1/namespaces/"+namespace+"/configmaps?labelSelector="+selector)
	}
	for _, c := range []struct {
		what  string
		paths map[endpoint][]string
	}{
		{"a get", map[endpoint][]string{b.direct: get, b.proxied: get}},
		{"a merged list of 10 objects", map[endpoint][]string{b.direct: list, b.proxied: list}},
		{"  beside a direct list of each namespace", map[endpoint][]string{b.direct: listEach, b.proxied: list}},
	} {
		err := compareTimes(c.what, proxySamples, b.direct, b.proxied, func(e endpoint) (time.Duration, error) {
			start := time.Now()
			for _, path := range c.paths[e] {
				if _, err := e.read(b.ctx, path); err != nil {
					return 0, err
				}
			}
			return time.Since(start), nil
		})
		if err != nil {
			return err
		}
	}
	return b.measureEvents()
}

// measureEvents gives each endpoint an object of its own, so that its event does not compete with the other's.
func (b *proxyBench) measureEvents() error {
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	sets := map[endpoint]string{b.direct: "direct", b.proxied: "proxied"}
	arrived := make(chan time.Time, 1)
	for e, set := range sets {
		if err := b.writeOne(set, 0, 1<<10); err != nil {
			return err
		}
		body, err := e.open(ctx, allConfigMaps+"set="+set+"&watch=true")
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(body)
		lines.Scan() // The object exists already.
		go func() {
			defer body.Close()
			for lines.Scan() {
				arrived <- time.Now()
			}
		}()
	}
	return compareTimes("from a write to its watch event", proxySamples, b.direct, b.proxied,
		func(e endpoint) (time.Duration, error) {
			start := time.Now()
			if err := b.writeOne(sets[e], 0, 1<<10); err != nil {
				return 0, err
			}
			select {
			case at := <-arrived:
				return at.Sub(start), nil
			case <-time.After(time.Minute):
				return 0, errors.New("a watch event did not come")
			}
		})
}

// compareTimes lets the endpoints take turns, so that a slow spell of the machine hits them alike.
func compareTimes(what string, count int, direct, proxied endpoint, measure func(endpoint) (time.Duration, error),
) error {
	times := map[endpoint][]time.Duration{}
	for range count {
		for _, e := range []endpoint{direct, proxied} {
			took, err := measure(e)
			if err != nil {
				return err
			}
			times[e] = append(times[e], took)
		}
	}
	median := func(e endpoint) float64 {
		return float64(slices.Sorted(slices.Values(times[e]))[count/2]) / float64(time.Millisecond)
	}
	report(what, "median %.2f ms, directly %.2f ms: %+.2f ms", median(proxied), median(direct),
		median(proxied)-median(direct))
	return nil
}
