package window

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var durationSyntax = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?((?:\d+(?:\.\d+)?(?:h|m|s|ms))*)$`)

// ParseDuration reads a duration such as 90m, 1h30m or 2d12h. Days come first and have 24 hours,
// whatever the clocks do. A duration cannot be negative.
func ParseDuration(text string) (time.Duration, error) {
	parts := durationSyntax.FindStringSubmatch(text)
	if parts == nil || text == "" {
		if strings.HasPrefix(text, "-") {
			return 0, fmt.Errorf("duration %.32q is negative: remove the sign", text)
		}
		return 0, fmt.Errorf("duration %.32q is unreadable: write numbers with the units d, h, m or s, as 90m or 2d12h", text)
	}
	daysAsHours, errDays := time.ParseDuration("0" + parts[1] + "h")
	rest, errRest := time.ParseDuration("0s" + parts[2])
	if errDays != nil || errRest != nil || daysAsHours > (forever-rest)/24 {
		return 0, fmt.Errorf("duration %.32q is too long: use a shorter one", text)
	}
	return 24*daysAsHours + rest, nil
}
