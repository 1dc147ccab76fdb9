package window

import (
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // The operator's image has no zone files.
)

// zoneName leaves out what only some machines have (localtime, right/UTC) and other spellings of a
// path (Europe//Berlin). That also bounds the cache.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

// zones caches loaded zones, because loading one costs more than an evaluation.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if name == "" || name == "UTC" {
		return time.UTC, nil
	}
	cached, _ := zones.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone, nil
	}
	if name == "Local" {
		return nil, fmt.Errorf("timeZone %q differs from machine to machine: name the zone, as Europe/Berlin", name)
	}
	if zoneName.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("timeZone %.64q is unknown: use an IANA name, as Europe/Berlin or UTC", name)
}

// era is a stretch of time, [from, end), in which a zone's offset does not change.
type era struct {
	from, end, offset int64
	// wallBefore is the highest reading of the clock before from. If it is below from+offset, the
	// clock skipped the readings between; if above, it repeats them.
	wallBefore int64
}

// eraAt returns an era that holds t. It walks there from further back than any clock change
// reaches, to learn whether the readings at t have been seen before.
func eraAt(zone *time.Location, t int64) era {
	e := eraFrom(zone, t-2*day)
	for e.end <= t {
		next := eraFrom(zone, e.end)
		next.wallBefore = max(e.wallBefore, e.end+e.offset)
		e = next
	}
	return e
}

func eraFrom(zone *time.Location, from int64) era {
	t := time.Unix(from, 0).In(zone)
	_, offset := t.Zone()
	e := era{from: from, end: from + 366*day, offset: int64(offset), wallBefore: from + int64(offset)}
	switch _, end := t.ZoneBounds(); {
	case end.IsZero():
	case end.Unix() <= from:
		// ZoneBounds takes every year to have 365 days, so it fails on a leap year's last.
		e.end = from - floorMod(from, day) + day
	default:
		e.end = min(e.end, end.Unix())
	}
	return e
}
