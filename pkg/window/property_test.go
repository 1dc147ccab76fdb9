package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/pkg/window"
)

// oddChanges are days near which a zone's clock does something awkward.
var oddChanges = []struct{ zone, day string }{
	{"UTC", "2028-02-29"},
	{"Europe/Berlin", "2027-03-28"}, {"Europe/Berlin", "2027-10-31"},
	{"Europe/Berlin", "2028-12-31"}, {"Europe/Berlin", "2040-12-31"}, // ZoneBounds fails here
	{"America/Santiago", "2027-09-05"}, {"America/Santiago", "2027-04-04"}, // at midnight
	{"America/Havana", "2027-11-07"},
	{"America/Nuuk", "2027-03-28"}, {"America/Nuuk", "2023-10-29"},
	{"Australia/Lord_Howe", "2027-10-03"}, {"Australia/Lord_Howe", "2027-04-04"}, // by half an hour
	{"Pacific/Chatham", "2027-09-26"}, {"Pacific/Chatham", "2027-04-04"}, // at a quarter to
	{"Antarctica/Troll", "2027-03-28"}, {"Antarctica/Troll", "2027-10-31"}, // by two hours
	{"Africa/Casablanca", "2025-02-23"},
	{"Pacific/Apia", "2011-12-30"},      // a whole day skipped
	{"Pacific/Kwajalein", "1969-09-30"}, // 23 hours repeated
	{"Asia/Kathmandu", "1986-01-01"},
}

// choice is a field's text and, independently of the parser, what it matches.
type choice struct {
	text    string
	matches func(int) bool
}

func randomField(r *rand.Rand, low, high int, likely ...int) choice {
	pick := func() int {
		if len(likely) > 0 && r.IntN(3) > 0 {
			return likely[r.IntN(len(likely))]
		}
		return low + r.IntN(high-low+1)
	}
	a, b, step := pick(), pick(), 2+r.IntN((high-low)/2)
	a, b = min(a, b), max(a, b)
	return []choice{
		star,
		{fmt.Sprint(a), func(v int) bool { return v == a }},
		{fmt.Sprintf("%d,%d", a, b), func(v int) bool { return v == a || v == b }},
		{fmt.Sprintf("%d-%d", a, b), func(v int) bool { return v >= a && v <= b }},
		{fmt.Sprintf("*/%d", step), func(v int) bool { return (v-low)%step == 0 }},
		{fmt.Sprintf("%d-%d/%d", a, b, step), func(v int) bool { return v >= a && v <= b && (v-a)%step == 0 }},
	}[r.IntN(6)]
}

var star = choice{"*", func(int) bool { return true }}

const (
	lead     = 3 * 24 * 60 // minutes simulated before those compared, longer than any duration
	compared = 5 * 24 * 60
)

// randomWindow returns a window, and whether it is active in each minute from origin.
func randomWindow(r *rand.Rand, zone *time.Location, origin time.Time) (window.Spec, []bool) {
	spec := window.Spec{Kind: []string{"allow", "deny"}[r.IntN(2)], ManualSync: r.IntN(2) == 0}
	active := make([]bool, lead+compared)
	at := func(minute int) time.Time { return origin.Add(time.Duration(minute) * time.Minute) }
	if r.IntN(8) == 0 {
		start := r.IntN(len(active))
		end := start + 1 + r.IntN(compared)
		spec.Start, spec.End = at(start).Format(time.RFC3339), at(end).Format(time.RFC3339)
		for i := range active {
			active[i] = i >= start && i < end
		}
		return spec, active
	}

	minutes, hours := randomField(r, 0, 59, 0, 15, 30, 45), randomField(r, 0, 23, 0, 1, 2, 3, 23)
	dateText, dateMatches := randomDate(r, at(lead+compared/2))
	duration := []int{1, 2, 15, 30, 60, 61, 180, 1440, 1500, 2880}[r.IntN(10)]
	spec.Schedule, spec.Duration, spec.TimeZone = minutes.text+" "+hours.text+" "+dateText,
		fmt.Sprint(duration, "m"), zone.String()

	matches := func(wall time.Time) bool {
		return minutes.matches(wall.Minute()) && hours.matches(wall.Hour()) && dateMatches(wall)
	}
	wallAt := func(minute int) time.Time {
		_, offset := at(minute).In(zone).Zone()
		return at(minute).Add(time.Duration(offset) * time.Second)
	}
	highest, left := wallAt(-1), 0
	for i := range active {
		wall := wallAt(i)
		starts := hours.text[0] == '*' && matches(wall)
		// Every reading that the clock has newly reached or skipped starts now.
		for highest.Before(wall) {
			highest = highest.Add(time.Minute)
			starts = starts || matches(highest)
		}
		if starts {
			left = duration
		}
		active[i] = left > 0
		left--
	}
	return spec, active
}

func randomDate(r *rand.Rand, near time.Time) (string, func(time.Time) bool) {
	weekday, nth := r.IntN(8), (near.Day()+6)/7
	switch r.IntN(8) {
	case 0:
		return "L * *", func(t time.Time) bool { return t.AddDate(0, 0, 1).Day() == 1 }
	case 1:
		return fmt.Sprintf("* * %d#%d", weekday, nth), func(t time.Time) bool {
			return int(t.Weekday()) == weekday%7 && (t.Day()+6)/7 == nth
		}
	case 2, 3, 4:
		days := randomField(r, 1, 31, 1, min(near.Day(), 28))
		months := randomField(r, 1, 12, int(near.Month()))
		weekdays := randomField(r, 0, 7)
		if weekdays.text[0] == '*' {
			weekdays = star
		}
		return days.text + " " + months.text + " " + weekdays.text, func(t time.Time) bool {
			byDay := days.matches(t.Day())
			byWeekday := weekdays.matches(int(t.Weekday())) || t.Weekday() == 0 && weekdays.matches(7)
			if days.text != "*" && weekdays.text != "*" {
				return months.matches(int(t.Month())) && (byDay || byWeekday)
			}
			return months.matches(int(t.Month())) && byDay && byWeekday
		}
	}
	return "* * *", func(time.Time) bool { return true }
}

type simulated struct {
	spec   window.Spec
	active []bool
}

// closers is the rule for a set, as the documentation words it.
func closers(set []simulated, minute int) (closing []*window.Spec) {
	allowed := slices.ContainsFunc(set, func(w simulated) bool { return w.spec.Kind == "allow" && w.active[minute] })
	for i := range set {
		if w := &set[i]; w.spec.Kind == "deny" && w.active[minute] || w.spec.Kind == "allow" && !allowed {
			closing = append(closing, &w.spec)
		}
	}
	return closing
}

func TestAgainstMinuteByMinuteEvaluator(t *testing.T) {
	for seed := range uint64(800) {
		r := rand.New(rand.NewPCG(seed, 0))
		change := oddChanges[int(seed)%len(oddChanges)]
		zone, err := time.LoadLocation(change.zone)
		if err != nil {
			t.Fatal(err)
		}
		origin := instant(change.day + "T00:00:00Z").Add(-(lead + compared/2) * time.Minute)
		at := func(minute int) time.Time { return origin.Add(time.Duration(minute) * time.Minute) }

		models := make([][]simulated, 1+r.IntN(2))
		sets := make([]window.Set, len(models))
		var specs []window.Spec
		for i := range models {
			for want := 1 + r.IntN(2); len(sets[i]) < want; {
				spec, active := randomWindow(r, zone, origin)
				if w, err := window.Parse(spec); err == nil { // 30 February may be drawn
					models[i] = append(models[i], simulated{spec, active})
					sets[i] = append(sets[i], w)
					specs = append(specs, spec)
				}
			}
		}
		open := make([]bool, lead+compared)
		for m := lead; m < len(open); m++ {
			open[m] = !slices.ContainsFunc(models, func(set []simulated) bool { return closers(set, m) != nil })
		}

		for minute := lead + r.IntN(300); minute < lead+compared; minute += 1 + r.IntN(300) {
			now := at(minute).Add(time.Duration(r.Int64N(int64(time.Minute))))
			fail := func(format string, args ...any) {
				t.Fatalf("seed %d at %v: %s\n%+v", seed, now, fmt.Sprintf(format, args...), specs)
			}
			// checkNext compares a predicted change with the first minute that differs.
			checkNext := func(what string, got time.Time, differs func(int) bool) {
				for m := minute + 1; m < lead+compared; m++ {
					if differs(m) {
						if !got.Equal(at(m)) {
							fail("%s is %v, want %v", what, got, at(m))
						}
						return
					}
				}
				if !got.IsZero() && got.Before(at(lead+compared)) {
					fail("%s is %v, when nothing changes", what, got)
				}
			}
			state := window.Evaluate(now, sets...)
			if state.Open != open[minute] {
				fail("open is %v", state.Open)
			}
			checkNext("next", state.Next, func(m int) bool { return open[m] != state.Open })
			all := slices.Concat(models...)
			checkNext("the edge", window.NextEdge(now, sets...), func(m int) bool {
				return slices.ContainsFunc(all, func(w simulated) bool { return w.active[m] != w.active[minute] })
			})
			closing := closers(models[0], minute)
			if got := sets[0].Closing(now); len(got) != len(closing) {
				fail("%d windows close it, want %d", len(got), len(closing))
			}
			firm := slices.ContainsFunc(closing, func(s *window.Spec) bool { return !s.ManualSync })
			if sets[0].Overridden().Open(now) == firm {
				fail("an override should open it only if every closing window has manualSync")
			}
			minute += r.IntN(2) * r.IntN(900)
		}
	}
}
