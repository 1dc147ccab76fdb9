package notify

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// Request is a message as one kind of receiver takes it in a POST.
type Request struct {
	ContentType string
	Body        []byte
}

type object = map[string]any

// Format gives the request for a message. cluster is the operator's --cluster-name, which may be empty.
func Format(format v1alpha1.NotificationFormat, message record.Message, cluster string) (Request, error) {
	request := Request{ContentType: "application/json"}
	var body object
	switch format {
	case v1alpha1.FormatSlack:
		body = slack(message.Title, details(message, cluster))
	case v1alpha1.FormatTeams:
		body = teams(message.Title, details(message, cluster))
	case v1alpha1.FormatCloudEvents:
		request.ContentType, body = "application/cloudevents+json; charset=utf-8", cloudEvent(message, cluster)
	default:
		return Request{}, fmt.Errorf("this operator does not know the format %q; use Slack, Teams or CloudEvents",
			format)
	}
	var err error
	request.Body, err = json.Marshal(body)
	return request, err
}

// details gives the lines under a chat message's title.
func details(message record.Message, cluster string) []string {
	lines := []string{"Where: " + message.Where}
	if cluster != "" {
		lines[0] += ", in cluster " + cluster
	}
	for _, why := range message.Why {
		lines = append(lines, "Why: "+why)
	}
	return append(lines, "Next: "+message.Command, "ID: "+message.ID)
}

// slackEscaper covers the three characters with which Slack writes mentions and links.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slack says everything twice. Slack shows the blocks, and finds no markup, mention or address in
// plain_text. Mattermost shows only the text and always reads it as Markdown, so there the details
// are in a code block.
func slack(title string, lines []string) object {
	const maxHeader, maxSection = 150, 3000
	block := func(kind, text string, limit int) object {
		return object{
			"type": kind,
			"text": object{
				"type":  "plain_text",
				"emoji": false,
				"text":  conditions.Shorten(slackEscaper.Replace(text), limit),
			},
		}
	}
	blocks := []object{block("header", title, maxHeader)}
	for _, line := range lines {
		blocks = append(blocks, block("section", line, maxSection))
	}
	fenced := "```\n" + strings.ReplaceAll(strings.Join(lines, "\n"), "```", "'''") + "\n```"
	return object{
		"text":         slackEscaper.Replace(title + "\n" + fenced),
		"blocks":       blocks,
		"unfurl_links": false,
		"unfurl_media": false,
	}
}

// teams gives an Adaptive Card, which is what a workflow posts. Its text is in TextRuns, because
// Teams reads a TextBlock as Markdown. Two braces would still begin a date function.
func teams(title string, lines []string) object {
	paragraph := func(text, weight string) object {
		run := object{"type": "TextRun", "text": strings.ReplaceAll(text, "{{", "{ { "), "weight": weight}
		return object{"type": "RichTextBlock", "inlines": []object{run}}
	}
	body := []object{paragraph(title, "Bolder")}
	for _, line := range lines {
		body = append(body, paragraph(line, "Default"))
	}
	card := object{
		"$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
		"type":    "AdaptiveCard",
		"version": "1.2",
		"body":    body,
	}
	return object{
		"type": "message",
		"attachments": []object{
			{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": nil, "content": card},
		},
	}
}

// cloudEvent gives an event of CloudEvents 1.0 for the structured mode of its HTTP binding.
func cloudEvent(message record.Message, cluster string) object {
	source := "/apis/" + v1alpha1.GroupVersion.String() + "/controllerclasses/" + message.Class
	if cluster != "" {
		source = "/clusters/" + url.PathEscape(cluster) + source
	}
	return object{
		"specversion":     "1.0",
		"id":              message.ID,
		"source":          source,
		"type":            "dev.stagger." + strings.ToLower(string(message.Event)),
		"subject":         message.Class,
		"time":            message.Time,
		"datacontenttype": "application/json",
		"data": struct {
			record.Message
			Cluster string `json:"cluster,omitempty"`
		}{message, cluster},
	}
}
