package yamldoc

import (
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/allocation"
)

type hostileInput struct {
	text, refusal string
	capMiB        uint64
}

// hostileInputs are as large as a package may be, where size is their means.
func hostileInputs() map[string]hostileInput {
	fill := func(start, unit string) string { return start + strings.Repeat(unit, (64<<20)/len(unit)) }
	return map[string]hostileInput{
		"alias bomb":         {aliasBomb("x"), "aliases expand to more than", 32},
		"deep nesting":       {fill("a: ", "["), "max depth", 32},
		"deep block nesting": {fill("a:\n", "- "), "max depth", 32},
		"tiny items":         {fill("a: [", "a,"), "more than 500000 separators", 256},
		"tiny keys":          {fill("a: {", "a,"), "more than 500000 separators", 320},
		"tiny lines":         {fill("a:\n", "-\n"), "more than 500000 separators", 256},
		"JSON":               {fill(`{"a": [`, "1,"), "more than 500000 separators", 320},
		"one long text":      {fill("a: ", "x"), "larger than 16 MiB", 128},
		"a large object":     {"a: " + strings.Repeat("x", 4<<20), "larger than 3 MiB", 64},
		"a large item": {
			"kind: List\nitems:\n- a: " + strings.Repeat("x", 4<<20),
			"item 1: line 3: the object is larger than 3 MiB",
			64,
		},
	}
}

func TestHostileInputIsRefusedUnderAMemoryCap(t *testing.T) {
	for name, c := range hostileInputs() {
		var err error
		spent := allocation.MiB(func() { _, err = readAll(c.text, nil) })
		t.Logf("%s: %d MiB", name, spent)
		if err == nil || !strings.Contains(err.Error(), c.refusal) || spent > c.capMiB {
			t.Errorf("%s: got %v after %d MiB, want %q within %d MiB", name, err, spent, c.refusal, c.capMiB)
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, c := range hostileInputs() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := readAll(c.text, nil); err == nil {
					b.Fatal("it was read")
				}
			}
		})
	}
}

func TestTheLimitsAreForEachObjectAndDocument(t *testing.T) {
	object := "a: " + strings.Repeat("x", 2<<20) + "\n"
	for name, c := range map[string]struct {
		text    string
		objects int
	}{
		"a List larger than an object":    {"kind: List\nitems:\n" + strings.Repeat("- "+object, 3), 3},
		"a stream larger than a document": {strings.Repeat("---\n"+object, 9), 9},
	} {
		if got, err := readAll(c.text, nil); err != nil || strings.Count(got, "\n")+1 != c.objects {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestManyDocumentsShareOneLimit(t *testing.T) {
	var last error
	for _, err := range new(Reader).Documents(strings.NewReader(strings.Repeat(
		"---\na: '"+strings.Repeat(",", 400_000)+"'\n", 11))) {
		last = err
	}
	if last == nil || !strings.Contains(last.Error(), "in all") {
		t.Errorf("got %v", last)
	}
}
