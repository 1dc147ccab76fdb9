package window

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	durationTerm   = regexp.MustCompile(`(\d+(?:\.\d+)?)(d|h|ms|m|s)`)
	durationSyntax = regexp.MustCompile(`^(0|(` + durationTerm.String() + `)+)$`)
)

// ParseDuration reads a duration such as 90m, 1h30m or 2d12h. A day has 24 hours, whatever the
// clocks do. A duration cannot be negative.
func ParseDuration(text string) (time.Duration, error) {
	if strings.HasPrefix(text, "-") {
		return 0, fmt.Errorf("duration %.32q is negative: remove the sign", text)
	}
	if !durationSyntax.MatchString(text) {
		return 0, fmt.Errorf("duration %.32q is unreadable: write numbers with the units d, h, m or s, as 90m or 2d12h",
			text)
	}
	var total time.Duration
	for _, term := range durationTerm.FindAllStringSubmatch(text, -1) {
		number, unit, times := term[1], term[2], int64(1)
		if unit == "d" {
			unit, times = "h", 24
		}
		d, err := time.ParseDuration(number + unit)
		if err != nil || int64(d) > int64(forever-total)/times {
			return 0, fmt.Errorf("duration %.32q is too long: use a shorter one", text)
		}
		total += time.Duration(int64(d) * times)
	}
	return total, nil
}
