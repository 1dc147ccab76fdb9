package window

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"
)

// starBit is how cron marks a field that was written as *.
const starBit = 1 << 63

// field is one of a schedule's five.
type field struct {
	name   string
	size   int
	values string
	parser cron.Parser
	bits   func(*cron.SpecSchedule) uint64
}

// Each field has a parser of its own, so that an error can name the field.
var (
	minuteField = field{
		"minute", 60, "0-59", cron.NewParser(cron.Minute),
		func(s *cron.SpecSchedule) uint64 { return s.Minute },
	}
	hourField = field{
		"hour", 24, "0-23", cron.NewParser(cron.Hour),
		func(s *cron.SpecSchedule) uint64 { return s.Hour },
	}
	dayField = field{
		"day", 31, "1-31, or L alone", cron.NewParser(cron.Dom),
		func(s *cron.SpecSchedule) uint64 { return s.Dom },
	}
	monthField = field{
		"month", 12, "1-12 or JAN-DEC", cron.NewParser(cron.Month),
		func(s *cron.SpecSchedule) uint64 { return s.Month },
	}
	weekdayField = field{
		"weekday", 7, "0-7 or SUN-SAT, or TUE#2 alone", cron.NewParser(cron.Dow),
		func(s *cron.SpecSchedule) uint64 { return s.Dow },
	}
)

var descriptors = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

var weekdayNames = []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}

func parseSchedule(text string) (*calendar, error) {
	fields, err := splitSchedule(text)
	if err != nil {
		return nil, err
	}
	c := &calendar{
		everyPass: fields[1] == "*" || strings.HasPrefix(fields[1], "*/") && !strings.Contains(fields[1], ","),
	}
	c.minutes, err = minuteField.parse(fields[0])
	if err != nil {
		return nil, err
	}
	c.hours, err = hourField.parse(fields[1])
	if err != nil {
		return nil, err
	}
	c.months, err = monthField.parse(fields[3])
	if err != nil {
		return nil, err
	}
	if err := c.parseDays(strings.ToUpper(fields[2]), strings.ToUpper(fields[4])); err != nil {
		return nil, err
	}
	c.minutes &^= starBit
	c.hours &^= starBit
	c.months &^= starBit
	if !c.everComes() {
		return nil, errors.New("that date never comes: choose a day that the month has, or L for its last")
	}
	return c, nil
}

func splitSchedule(text string) ([]string, error) {
	text = strings.TrimSpace(text)
	switch lower := strings.ToLower(text); {
	case strings.Contains(lower, "tz="):
		return nil, errors.New("a zone does not belong in the schedule: put it in timeZone")
	case strings.HasPrefix(lower, "@every"):
		return nil, errors.New("@every has no fixed start: write a step, as */15 * * * *")
	case strings.HasPrefix(lower, "@"):
		text = descriptors[lower]
		if text == "" {
			return nil, errors.New(
				"the name is unknown: use @hourly, @daily, @weekly, @monthly, @yearly or five fields")
		}
	}
	fields := strings.Fields(text)
	if len(fields) != 5 {
		return nil, fmt.Errorf("it has %d fields: write five (minute hour day month weekday), as 0 18 * * FRI",
			len(fields))
	}
	return fields, nil
}

func (c *calendar) parseDays(day, weekday string) error {
	var err error
	c.lastDay = day == "L"
	if !c.lastDay {
		c.days, err = dayField.parse(day)
		if err != nil {
			return err
		}
	}
	if name, ordinal, found := strings.Cut(weekday, "#"); found {
		c.nth, err = strconv.Atoi(ordinal)
		if err != nil || c.nth < 1 || c.nth > 5 || strings.ContainsAny(name, ",-*?/") {
			return fmt.Errorf("weekday %.32q is unreadable: write one weekday and a number from 1 to 5, as TUE#2",
				weekday)
		}
		weekday = name
	}
	c.weekdays, err = parseWeekdays(weekday)
	if err != nil {
		return err
	}
	anyDay, anyWeekday := c.days&starBit != 0, c.weekdays&starBit != 0
	if c.lastDay && !anyWeekday {
		return errors.New("the day L cannot have a weekday: write * there")
	}
	if c.nth != 0 && !anyDay {
		return errors.New("a weekday with # cannot have a day: write * there")
	}
	c.dayOrWeekday = !anyDay && !anyWeekday
	c.days &^= starBit
	c.weekdays &^= starBit
	return nil
}

// parseWeekdays adds what cron's parser lacks: Sunday as 7, and as the end of a range.
func parseWeekdays(text string) (uint64, error) {
	// The hour's parser has room for a 7.
	upToSeven := weekdayField
	upToSeven.parser, upToSeven.bits = hourField.parser, hourField.bits

	var all uint64
	for item := range strings.SplitSeq(text, ",") {
		span, _, _ := strings.Cut(item, "/")
		step := item[len(span):]
		first, last, isRange := strings.Cut(span, "-")
		if i := slices.Index(weekdayNames, first); i >= 0 {
			first = strconv.Itoa(i)
		}
		f, rewritten := weekdayField, item
		if span == "7" || isRange && (last == "7" || first != "0" && (last == "SUN" || last == "0")) {
			f, rewritten = upToSeven, first+"-7"+step
		}
		bits, err := f.parse(rewritten)
		if err != nil {
			return 0, err
		}
		const seven = 1 << 7
		all |= bits&^seven | bits&seven>>7
	}
	return all, nil
}

func (f field) parse(text string) (uint64, error) {
	for item := range strings.SplitSeq(text, ",") {
		span, step, _ := strings.Cut(item, "/")
		if n, err := strconv.Atoi(step); err == nil && n > f.size {
			return 0, fmt.Errorf("the step %d is larger than the %s field: use at most %d, or a step in a larger field",
				n, f.name, f.size)
		}
		// cron would skip an empty item, and read *-5 as *.
		if span == "" || len(span) > 1 && strings.ContainsAny(span, "*?") {
			return 0, f.unreadable(text)
		}
	}
	parsed, err := f.parser.Parse(text)
	spec, ok := parsed.(*cron.SpecSchedule)
	if err != nil || !ok {
		return 0, f.unreadable(text)
	}
	return f.bits(spec), nil
}

func (f field) unreadable(text string) error {
	return fmt.Errorf("%s %.32q is unreadable or out of range: use *, or values, rising ranges and steps within %s",
		f.name, text, f.values)
}
