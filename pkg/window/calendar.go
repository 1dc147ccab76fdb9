package window

import (
	"math/bits"
	"time"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// calendar matches wall-clock times, which are written as the Unix seconds of the same reading in
// UTC. It knows nothing of zones. Each uint64 is a set, with bit n for the value n.
type calendar struct {
	minutes, hours, days, months, weekdays uint64

	dayOrWeekday bool
	lastDay      bool
	nth          int  // the n of TUE#n, or 0
	everyPass    bool // a time that a clock change repeats matches both times
}

// first returns the first match in [from, limit).
func (c *calendar) first(from, limit int64) (int64, bool) {
	from += floorMod(-from, minute)
	for from < limit {
		midnight := from - floorMod(from, day)
		t := time.Unix(midnight, 0).UTC()
		year, month, date := t.Date()
		length := monthLength(year, month)
		ahead := c.daysOf(month, length, int(floorMod(int64(t.Weekday())-int64(date-1), 7))) >> date
		switch {
		case ahead == 0:
			from = midnight + int64(length-date+1)*day
		case ahead&1 == 0:
			from = midnight + int64(bits.TrailingZeros64(ahead))*day
		default:
			if m, ok := c.firstOfDay(int((from - midnight) / minute)); ok {
				match := midnight + int64(m)*minute
				return match, match < limit
			}
			from = midnight + day
		}
	}
	return 0, false
}

// firstOfDay returns the first matching minute of the day that is not before from.
func (c *calendar) firstOfDay(from int) (int, bool) {
	h, m := from/60, from%60
	if c.hours>>h&1 != 0 && c.minutes>>m != 0 {
		return from + bits.TrailingZeros64(c.minutes>>m), true
	}
	if later := c.hours >> (h + 1); later != 0 {
		return (h+1+bits.TrailingZeros64(later))*60 + bits.TrailingZeros64(c.minutes), true
	}
	return 0, false
}

// daysOf returns the matching days of a month that begins on firstWeekday.
func (c *calendar) daysOf(month time.Month, length, firstWeekday int) uint64 {
	if c.months>>month&1 == 0 {
		return 0
	}
	if c.lastDay {
		return 1 << length
	}
	const sixWeeks = 1 | 1<<7 | 1<<14 | 1<<21 | 1<<28 | 1<<35
	byWeekday := (c.weekdays * sixWeeks) >> firstWeekday << 1
	if c.nth != 0 {
		byWeekday &= 0x7f << (7*c.nth - 6)
	}
	matching := c.days & byWeekday
	if c.dayOrWeekday {
		matching = c.days | byWeekday
	}
	return matching & (1<<(length+1) - 2)
}

func (c *calendar) everComes() bool {
	const leapYear = 2028
	for month := time.January; month <= time.December; month++ {
		for firstWeekday := range 7 {
			if c.daysOf(month, monthLength(leapYear, month), firstWeekday) != 0 {
				return true
			}
		}
	}
	return false
}

func (c *calendar) everyDay() bool {
	if bits.OnesCount64(c.months) != 12 {
		return false
	}
	allDays, allWeekdays := bits.OnesCount64(c.days) == 31, bits.OnesCount64(c.weekdays) == 7
	return allDays && allWeekdays || c.dayOrWeekday && (allDays || allWeekdays)
}

func monthLength(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func floorMod(a, b int64) int64 { return (a%b + b) % b }
