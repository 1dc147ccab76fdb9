package window_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/pkg/window"
)

func FuzzSchedule(f *testing.F) {
	for _, schedule := range []string{
		"0 18 * * FRI", "0/15 1-5,7 L * *", "0 0 * 2 7#5", "@daily", "TZ=UTC", "* * * * 5-7/2",
	} {
		f.Add(schedule, uint16(60), uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, schedule string, minutes uint16, unix uint32) {
		w, err := window.Parse(deny(schedule, (time.Duration(minutes) * time.Minute).String(), "Pacific/Chatham"))
		if err != nil {
			if len(err.Error()) > 1500 || strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Fatalf("the error is not fit for status: %q", err)
			}
			return
		}
		now := time.Unix(int64(unix), 0)
		window.Set{w}.Warnings(now)
		a := w.Activity(now)
		if a.Active != w.Active(now) || !a.Recheck.IsZero() && !a.Recheck.After(now) {
			t.Fatalf("got %+v at %v", a, now)
		}
		if !a.Next.IsZero() &&
			(!a.Next.After(now) || w.Active(a.Next) == a.Active || w.Active(a.Next.Add(-time.Second)) != a.Active) {
			t.Fatalf("%+v is not the next change after %v", a, now)
		}
	})
}

func FuzzParseDuration(f *testing.F) {
	for _, text := range []string{"90m", "2d12h", "1.5d", "-1h", "106751d24h"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := window.ParseDuration(text)
		if err != nil {
			return
		}
		if got < 0 {
			t.Fatalf("%q is negative: %v", text, got)
		}
		if want, err := time.ParseDuration(text); !strings.Contains(text, "d") && (err != nil || got != want) {
			t.Fatalf("%q: got %v, but package time gives %v, %v", text, got, want, err)
		}
	})
}
