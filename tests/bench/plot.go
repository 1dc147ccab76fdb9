package main

import (
	"fmt"
	"os"
	"text/template"
)

var plotTemplate = template.Must(template.New("plot").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{{.Height}}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{{- range .Rows}}
{{if .Heading}}<text x="12" y="{{.Y}}" dy="16" font-weight="bold">{{.Label}}</text>
{{- else}}<text x="190" y="{{.Y}}" dy="13" text-anchor="end">{{.Label}}</text><rect x="200" y="{{.Y}}" width="{{.Width}}" height="16" fill="{{.Colour}}"/><text x="{{.Width}}" dx="206" y="{{.Y}}" dy="13">{{.Value}}</text>
{{- end}}{{end}}
</svg>
`))

type plotRow struct {
	Heading              bool
	Label, Value, Colour string
	Y, Width             int
}

func writePlot(path string, results []result) error {
	const barWidth, rowHeight, grey, blue = 420, 22, "#9aa4b2", "#2563eb"
	var rows []plotRow
	y := 6
	add := func(row plotRow) {
		row.Y, y = y, y+rowHeight
		if rows = append(rows, row); row.Heading {
			y += 4
		}
	}
	var slowest, largest float64
	for _, r := range results {
		if largest = max(largest, r.peakMiB); r.compared {
			slowest = max(slowest, r.baseline.Seconds(), r.stagger.Seconds(), r.floor.Seconds())
		}
	}
	add(plotRow{Heading: true, Label: "From the start until every workload exists"})
	for _, r := range results {
		if !r.compared {
			continue
		}
		for i, seconds := range []float64{r.floor.Seconds(), r.baseline.Seconds(), r.stagger.Seconds()} {
			add(plotRow{
				Label: fmt.Sprintf("%s, %d", []string{"floor", "baseline", "Stagger"}[i], r.namespaces), Colour: []string{grey, grey, blue}[i],
				Value: fmt.Sprintf("%.1f s", seconds), Width: int(barWidth * seconds / slowest),
			})
		}
	}
	add(plotRow{Heading: true, Label: "Stagger's peak memory, through bring-up, a rollout and a window"})
	for _, r := range results {
		add(plotRow{Label: fmt.Sprintf("%d namespaces", r.namespaces), Colour: blue, Value: fmt.Sprintf("%.0f MiB", r.peakMiB), Width: int(barWidth * r.peakMiB / largest)})
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return plotTemplate.Execute(file, map[string]any{"Height": y + 8, "Rows": rows})
}
