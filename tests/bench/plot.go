package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"text/template"
)

var plotTemplate = template.Must(template.New("plot").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{{.Height}}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{{- range .Rows}}
{{if .Heading}}<text x="12" y="{{.Y}}" dy="16" font-weight="bold">{{.Label}}</text>
{{- else}}<text x="190" y="{{.Y}}" dy="13" text-anchor="end">{{.Label}}</text>` +
		`<rect x="200" y="{{.Y}}" width="{{.Width}}" height="16" fill="{{.Colour}}"/>` +
		`<text x="{{.Width}}" dx="206" y="{{.Y}}" dy="13">{{.Value}}</text>
{{- end}}{{end}}
</svg>
`))

type plotRow struct {
	Heading              bool
	Label, Value, Colour string
	Y, Width             int
}

// bar is one measurement in a chart.
type bar struct {
	label, colour string
	value         float64
}

const grey, blue = "#9aa4b2", "#2563eb"

// writePlot draws one chart under another, each to its own scale.
func writePlot(path string, results []result) error {
	var times, memory, cpu []bar
	for _, r := range results {
		label := fmt.Sprintf("%d namespaces", r.namespaces)
		if r.compared {
			times = append(times,
				bar{fmt.Sprint("floor, ", r.namespaces), grey, r.samples.median(floorTime)},
				bar{fmt.Sprint("baseline, ", r.namespaces), grey, r.samples.median(baselineTime)},
				bar{fmt.Sprint("Stagger, ", r.namespaces), blue, r.samples.median(staggerTime)})
		} else {
			label += ", lean"
		}
		if r.cpu > 0 {
			memory, cpu = append(memory, bar{label, blue, r.peakMiB}), append(cpu, bar{label, blue, r.cpu.Seconds()})
		}
	}
	rows := slices.Concat(
		chart("From the start until every workload exists", "%.1f s", times),
		chart("Stagger's peak memory, through bring-up, a rollout and a window", "%.0f MiB", memory),
		chart("Stagger's CPU, through the same", "%.0f s", cpu))
	const margin, rowHeight = 6, 22
	for i := range rows {
		rows[i].Y = margin + i*rowHeight
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(plotTemplate.Execute(file,
		map[string]any{"Height": 2*margin + len(rows)*rowHeight, "Rows": rows}), file.Close())
}

func chart(heading, format string, bars []bar) []plotRow {
	if len(bars) == 0 {
		return nil
	}
	const fullWidth = 420
	longest := slices.MaxFunc(bars, func(a, b bar) int { return cmp.Compare(a.value, b.value) }).value
	rows := []plotRow{{Heading: true, Label: heading}}
	for _, b := range bars {
		rows = append(rows, plotRow{
			Label:  b.label,
			Colour: b.colour,
			Value:  fmt.Sprintf(format, b.value),
			Width:  int(fullWidth * b.value / longest),
		})
	}
	return rows
}
