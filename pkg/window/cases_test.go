package window_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/pkg/window"
)

func TestCases(t *testing.T) {
	data, err := os.ReadFile("testdata/windows.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name, Refused string
		Windows       []window.Spec
		At, Next      time.Time
		Open          bool
	}
	if err := json.Unmarshal(data, &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			set, err := window.ParseSet(c.Windows)
			if (err != nil) != (c.Refused != "") {
				t.Fatalf("got the error %v, want the refusal %q", err, c.Refused)
			}
			if err != nil {
				return
			}
			if got := window.Evaluate(c.At, set); got.Open != c.Open || !got.Next.Equal(c.Next) {
				t.Errorf("got %+v, want open=%v until %v", got, c.Open, c.Next)
			}
		})
	}
}
