package window_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/pkg/window"
)

func instant(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

var tuesday = instant("2027-01-05T08:30:00Z")

func allow(schedule, duration, zone string) window.Spec {
	return window.Spec{Kind: "allow", Schedule: schedule, Duration: duration, TimeZone: zone}
}

func deny(schedule, duration, zone string) window.Spec {
	return window.Spec{Kind: "deny", Schedule: schedule, Duration: duration, TimeZone: zone}
}

func parse(tb testing.TB, specs ...window.Spec) window.Set {
	tb.Helper()
	set, err := window.ParseSet(specs)
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

func TestErrorsNameTheCure(t *testing.T) {
	for spec, cure := range map[window.Spec]string{
		{Kind: "maybe"}:                                                            "use allow or deny",
		{Kind: "deny", Blocks: "All"}:                                              "use Running or Upgrades",
		{Kind: "deny", Start: "2027-01-01"}:                                        "with an offset",
		{Kind: "deny", Start: "2027-01-01T00:00:00Z", Duration: "1h"}:              "give an end",
		{Kind: "deny", Start: "2027-01-01T00:00:00Z", End: "2027-01-01T00:00:00Z"}: "not after start",
		deny("TZ=UTC", "1h", ""):                                                   "put it in timeZone",
		deny("@reboot", "1h", ""):                                                  "use @hourly",
		deny("*/90 * * * *", "1h", ""):                                             "at most 60",
		deny("0 0 * * 1-7/8", "1h", ""):                                            "at most 7",
		deny("*/0 * * * *", "1h", ""):                                              "within 0-59",
		deny(", * * * *", "1h", ""):                                                "within 0-59",
		deny("*-5 * * * *", "1h", ""):                                              "within 0-59",
		deny("0 22-6 * * *", "1h", ""):                                             "rising ranges",
		deny("0 0 * * 8", "1h", ""):                                                "0-7",
		deny("0 0 30 2 *", "1h", ""):                                               "never comes",
		deny("0 0 L * MON", "1h", ""):                                              "write * there",
		deny("0 0 1,L * *", "1h", ""):                                              "L alone",
		deny("0 0 1 * TUE#2", "1h", ""):                                            "write * there",
		deny("0 0 * * TUE#6", "1h", ""):                                            "from 1 to 5",
		deny("0 0 * * MON,TUE#2", "1h", ""):                                        "one weekday",
		deny("@daily", "59s", ""):                                                  "at least 1m",
		deny("@daily", "1w", ""):                                                   "units d, h, m or s",
		deny("@daily", "4000d", ""):                                                "at most 3650d",
		deny("@daily", "1h", "Local"):                                              "name the zone",
		deny("@daily", "1h", "localtime"):                                          "IANA",
		deny("@daily", "1h", "Europe//Berlin"):                                     "IANA",
	} {
		if _, err := window.Parse(spec); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("%+v: got %v, want %q in it", spec, err, cure)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90m":   90 * time.Minute,
		"2d12h": 60 * time.Hour,
		"1.5d":  36 * time.Hour,
		"500ms": time.Second / 2,
		"0":     0,
		"1h1d":  25 * time.Hour,
	} {
		if got, err := window.ParseDuration(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "d", "1d-1h", "1 h", "999999d", "106751d24h"} {
		if got, err := window.ParseDuration(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestFarChangesAreFound(t *testing.T) {
	for want, specs := range map[string][]window.Spec{
		"2027-11-30T23:00:00Z": {deny("* * * 1-11 *", "1m", "Europe/Berlin")},
		"2032-02-28T23:00:00Z": {deny("0 0 * 2 SUN#5", "1h", "Europe/Berlin")},
		"2027-01-09T00:00:00Z": {deny("0 0 * * sat-sun", "1d", "")},
		"2028-06-01T00:00:00Z": {
			allow("0 8 * * *", "12h", ""),
			allow("0 20 * * *", "12h", ""),
			{Kind: "deny", Start: "2028-06-01T00:00:00Z"},
		},
		"2090-01-01T00:00:00Z": {allow("*/2 * * * *", "1m", ""), {Kind: "deny", End: "2090-01-01T00:00:00Z"}},
	} {
		if got := window.Evaluate(tuesday, parse(t, specs...)); !got.Next.Equal(instant(want)) {
			t.Errorf("%+v: got %+v, want %s", specs, got, want)
		}
	}
}

func TestWindowsWithoutGapsNeedNoSecondLook(t *testing.T) {
	for _, spec := range []window.Spec{
		deny("* * * * *", "1m", "Pacific/Chatham"), deny("@daily", "1d", ""),
		{Kind: "deny", Start: "2020-01-01T00:00:00Z"},
	} {
		if got := window.Evaluate(tuesday, parse(t, spec)); got != (window.State{}) {
			t.Errorf("%+v: got %+v", spec, got)
		}
	}
}

func TestRechecksLeadToTheChange(t *testing.T) {
	set := parse(t, allow("*/2 * * * *", "1m", ""), deny("*/2 * * 1-11 *", "1m", ""))
	state, rechecks := window.Evaluate(tuesday, set), 0
	for ; !state.Recheck.IsZero() && rechecks < 100; rechecks++ {
		state = window.Evaluate(state.Recheck.Add(-time.Second), set)
		if state.Open {
			t.Fatal("it opened before the time to look again")
		}
	}
	if want := instant("2027-12-01T00:00:00Z"); rechecks == 0 || !state.Next.Equal(want) {
		t.Errorf("after %d rechecks got %+v, want %v", rechecks, state, want)
	}
}

func TestWarnings(t *testing.T) {
	for want, specs := range map[string][]window.Spec{
		"ORed":                {allow("0 10 1-7 * 0", "1h", "")},
		"allow has ended":     {{Kind: "allow", End: "2026-01-01T00:00:00Z"}},
		"once this allow":     {{Kind: "allow", End: "2028-01-01T00:00:00Z"}},
		"until it starts":     {{Kind: "allow", Start: "2028-01-01T00:00:00Z"}},
		"deny has ended":      {{Kind: "deny", End: "2026-01-01T00:00:00Z"}},
		"no effect":           {{Kind: "deny", End: "2028-01-01T00:00:00Z", TimeZone: "Asia/Tokyo"}},
		"every minute":        {deny("* 22 * * *", "1h", "")},
		"not evenly":          {deny("*/45 * * * *", "5m", "")},
		"write L":             {deny("0 0 31 * *", "1h", "")},
		"no fifth":            {deny("0 0 * * 0#5", "1h", "")},
		"always active":       {deny("@hourly", "2h", "")},
		"25 hours":            {allow("@daily", "24h", "Europe/Berlin")},
		"no opening in sight": {allow("0 1 * * *", "1h", ""), deny("0 0 * * *", "3h", "")},
	} {
		if got := parse(t, specs...).Warnings(tuesday); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%+v: got %q, want one with %q", specs, got, want)
		}
	}
	usual := parse(t, deny("0 18 * * FRI", "62h", "Europe/Berlin"), allow("0/15 * * * *", "2m", ""),
		deny("0 0 31 12 *", "1d", ""))
	if got := usual.Warnings(tuesday); got != nil {
		t.Errorf("usual windows: got %q", got)
	}
}
