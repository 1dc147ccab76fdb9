package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"k8s.io/cli-runtime/pkg/printers"
)

// plain keeps text that others wrote from moving the cursor, forging a line or reordering one. Its
// escapes are also valid inside a JSON string.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// writeLine is how every line of text gets out. Nothing can be done about a terminal that fails.
func writeLine(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, plain(fmt.Sprintf(format, args...)))
}

func (s *session) say(format string, args ...any)  { writeLine(s.Out, format, args...) }
func (s *session) tell(format string, args ...any) { writeLine(s.ErrOut, format, args...) }
func (s *session) warn(format string, args ...any) { s.tell("Warning: "+format, args...) }

func (s *session) warnOfEach(warnings []string) {
	for _, warning := range warnings {
		s.warn("%s", warning)
	}
}

// ask takes anything but yes for no.
func (s *session) ask(question string) bool {
	_, _ = fmt.Fprint(s.ErrOut, question+" (y/N): ")
	var answer string
	_, _ = fmt.Fscanln(s.In, &answer)
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

func (s *session) report(err error) { writeError(s.ErrOut, err.Error()) }

// writeError indents all lines but the first. Joined errors and cobra's suggestions span lines.
func writeError(w io.Writer, message string) {
	prefix := "error: "
	for line := range strings.Lines(message) {
		writeLine(w, "%s%s", prefix, strings.TrimSpace(line))
		prefix = "  "
	}
}

// writeTable aligns rows as kubectl get does. The first is the header.
func writeTable(w io.Writer, indent string, rows [][]string) {
	table := printers.GetNewTabWriter(w)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(cell)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		_, _ = fmt.Fprintln(table, indent+strings.Join(cells, "\t"))
	}
	_ = table.Flush()
}

type colour int

const (
	red    colour = 31
	green  colour = 32
	yellow colour = 33
)

// sayIn writes a line in a colour, on a terminal that allows it.
func (s *session) sayIn(w io.Writer, c colour, format string, args ...any) {
	if !printers.AllowsColorOutput(s.Out) {
		writeLine(w, format, args...)
		return
	}
	_, _ = fmt.Fprintf(w, "\x1b[%dm%s\x1b[0m\n", c, plain(fmt.Sprintf(format, args...)))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

const none = "<none>"
