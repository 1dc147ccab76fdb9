package suspend

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var noon = time.Date(2027, 1, 8, 12, 0, 0, 0, time.UTC)

func TestRead(t *testing.T) {
	const key = "stagger.dev/pause"
	for _, test := range []struct {
		value, until                string
		active, expired, unreadable bool
	}{
		{value: ""},
		{value: " \t"},
		{value: " FaLsE\n", until: "nonsense"},
		{value: "true", active: true},
		{value: "no", active: true},
		{value: "0", until: " ", active: true},
		{value: "true", until: "2027-01-08T12:00:01Z", active: true},
		{value: "true", until: "2027-01-08T12:00:00Z", expired: true},
		{value: "true", until: " 2027-01-08t12:30:00+01:00 ", expired: true},
		{value: "true", until: "2020-01-01", active: true, unreadable: true},
		{value: "true", until: strings.Repeat("x", 100_000), active: true, unreadable: true},
	} {
		got := Read(map[string]string{key: test.value, key + "-until": test.until, key + "-reason": "why"}, key, noon)
		if got.Active != test.active || got.Expired != test.expired || (got.UntilError != nil) != test.unreadable ||
			(got.Reason == "why") != (test.active || test.expired) {
			t.Errorf("value %q until %.30q: got %+v", test.value, test.until, got)
		}
		err := got.UntilError
		if err != nil && (!strings.Contains(err.Error(), key+"-until") || len(err.Error()) > 300) {
			t.Errorf("want a short error that names the annotation, got %.400s", err)
		}
	}
}

func TestAnnotationEndsExactlyAtItsTimeInAnyZone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		left := time.Duration(rapid.Int64Range(-1e17, 1e17).Draw(t, "nanoseconds left"))
		zone := time.FixedZone("", 60*rapid.IntRange(-12*60, 14*60).Draw(t, "offset"))
		until := noon.Add(left).In(zone)
		got := Read(map[string]string{Annotation: "true", Annotation + untilSuffix: until.Format(time.RFC3339Nano)},
			Annotation, noon)
		if got.Active != (left > 0) || got.Expired == got.Active || !got.Until.Equal(until) {
			t.Fatalf("until %s: got %+v", until, got)
		}
	})
}
