package window_test

import (
	"fmt"
	"log"
	"time"

	"github.com/stagger-operator/stagger/pkg/window"
)

func ExampleEvaluate() {
	weekend, err := window.ParseSet([]window.Spec{
		{Kind: "deny", Schedule: "0 18 * * FRI", Duration: "62h", TimeZone: "Europe/Berlin"},
	})
	if err != nil {
		log.Fatal(err)
	}
	sunday := time.Date(2027, time.January, 10, 12, 0, 0, 0, time.UTC)
	state := window.Evaluate(sunday, weekend)
	fmt.Println("open:", state.Open, "until", state.Next)
	// Output: open: false until 2027-01-11 07:00:00 +0000 UTC
}

func ExampleWindow_Activity() {
	secondTuesday, err := window.Parse(window.Spec{Kind: "allow", Schedule: "0 10 * * TUE#2", Duration: "4h"})
	if err != nil {
		log.Fatal(err)
	}
	activity := secondTuesday.Activity(time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC))
	fmt.Println("active:", activity.Active, "until", activity.Next)
	// Output: active: false until 2027-01-12 10:00:00 +0000 UTC
}

func ExampleParse() {
	_, err := window.Parse(window.Spec{Kind: "deny", Schedule: "0 0 30 2 *", Duration: "1d"})
	fmt.Println(err)
	// Output: schedule "0 0 30 2 *": that date never comes: choose a day that the month has, or L for its last
}
