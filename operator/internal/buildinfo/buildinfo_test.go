package buildinfo

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestDescribe(t *testing.T) {
	installed := &debug.BuildInfo{Main: debug.Module{Version: "v1.0.0"}}
	checkout := &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: "true"},
	}}
	for _, c := range []struct {
		override string
		info     *debug.BuildInfo
		prefix   string
	}{
		{"", nil, "devel (go"},
		{"", installed, "v1.0.0 (go"},
		{"v2.0.0", installed, "v2.0.0 (go"},
		{"", checkout, "devel (commit 0123456789ab, modified, go"},
	} {
		if got := describe(c.override, c.info); !strings.HasPrefix(got, c.prefix) {
			t.Errorf("got %q, want it to begin with %q", got, c.prefix)
		}
	}
}
