package proxy

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync"
)

// newReverseProxy passes requests on as they are, upgrades included.
func newReverseProxy(transport http.RoundTripper, logger *slog.Logger) http.Handler {
	return &httputil.ReverseProxy{
		// The transport supplies the address. ReverseProxy has dropped parameters that it cannot parse.
		Rewrite:    func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:  transport,
		BufferPool: &bufferPool{},
		ErrorLog:   libraryLog(logger),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			answerError(w, r, err, logger)
		},
	}
}

// copyBuffer is half of ReverseProxy's own, because each watch holds one for as long as it runs.
type copyBuffer [16 << 10]byte

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*copyBuffer); ok {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*copyBuffer)(buffer)) }
