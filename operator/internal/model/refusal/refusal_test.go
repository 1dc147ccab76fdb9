package refusal

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestStandingReadsWhatTheFirstProxyLogged(t *testing.T) {
	log := []byte(`{"time":"2027-01-01T00:00:00Z","level":"INFO","msg":"Listening"}
not JSON
{"msg":"Refused","request":{"verb":"get","resource":"secrets","namespace":"a","name":"one"}}` + "\r" + `
{"msg":"Refused","request":{"verb":"get","resource":"secrets","namespace":"a","name":"two"}}
{"msg":"Refused","request":{"verb":"list","group":"apps","resource":"deployments","namespace":"a"}}
{"msg":"Allowed","request":{"verb":"get","resource":"secrets","namespace":"a","name":"two"}}
{"msg":"Allowed","request":{"verb":"list","group":"apps","resource":"deployments","namespace":"a"}}
{"msg":"Refused","request":{"verb":"get","path":"/livez/ping"}}
{"msg":"Refused","request":{"verb":"get","pa`)
	want := []Request{{Verb: "get", Resource: "secrets", Namespace: "a"}, {Verb: "get", Path: "/livez/ping"}}
	if got := Standing(log); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARequestStandsIfItsLastLineInAnyLogIsARefusal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var logs [][]byte
		var want []Request
		for range rapid.IntRange(1, 3).Draw(t, "logs") {
			var out bytes.Buffer
			logger, last := slog.New(slog.NewJSONHandler(&out, nil)), map[Request]string{}
			for range rapid.IntRange(0, 20).Draw(t, "lines") {
				request := Request{Verb: "get", Resource: rapid.SampledFrom([]string{"a", "b\n", `"c`}).Draw(t, "kind")}
				last[request] = rapid.SampledFrom([]string{Refused, Allowed}).Draw(t, "message")
				logger.Info(last[request], Key, request)
			}
			logs = append(logs, out.Bytes())
			for request, message := range last {
				if message == Refused && !slices.Contains(want, request) {
					want = append(want, request)
				}
			}
		}
		slices.SortFunc(want, Compare)
		if got := Standing(logs...); !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
