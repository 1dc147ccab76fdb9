package window_test

import (
	"fmt"
	"testing"

	"github.com/stagger-operator/stagger/pkg/window"
)

var usualSet = []window.Spec{
	allow("0 9 * * 1-5", "8h", "Europe/Berlin"),
	deny("0 18 * * FRI", "62h", "Europe/Berlin"),
	{Kind: "deny", Start: "2027-12-20T00:00:00Z", End: "2028-01-03T00:00:00Z"},
}

func repeated(n int, specs ...window.Spec) (all []window.Spec) {
	for i := range n {
		all = append(all, specs[i%len(specs)])
	}
	return all
}

func BenchmarkEvaluate(b *testing.B) {
	const zone = "Pacific/Chatham"
	cancelling := []window.Spec{allow("*/2 * * * *", "1m", zone), deny("*/2 * * * *", "1m", zone)}
	var relay []window.Spec
	for i := range 30 {
		relay = append(relay, allow(fmt.Sprintf("%d/30 * * * *", i), "1m", zone))
	}
	for _, c := range []struct {
		name  string
		specs []window.Spec
	}{
		{"usual", usualSet},
		{"never open/2", cancelling},
		{"never open/32", repeated(32, cancelling...)},
		{"never open/3200", repeated(3200, cancelling...)},
		{"never closed/30", relay},
		{"rarest date/32", repeated(32, allow("0 0 * 2 SUN#5", "3650d", zone), deny("0 0 * 2 SUN#5", "3650d", zone))},
		{"longest/32", repeated(32, deny("*/2 * 1-30 * *", "3650d", zone))},
	} {
		b.Run(c.name, func(b *testing.B) {
			set := parse(b, c.specs...)
			for b.Loop() {
				window.Evaluate(tuesday, set)
			}
		})
	}
}

func BenchmarkParseAndEvaluateUsual(b *testing.B) {
	for b.Loop() {
		window.Evaluate(tuesday, parse(b, usualSet...))
	}
}
