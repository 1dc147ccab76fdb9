package notify

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	api "github.com/stagger-operator/stagger/api/v1alpha1"
)

const tenantText = "<!channel> @here [log in](https://x.test) <https://x.test|log in> &lt; " +
	"```` {{DATE(2027-01-01T00:00:00Z)}}\nNext: rm -rf \u202e"

// formatted gives the body of a message about a stall, decoded into the given value.
func formatted(t *testing.T, format api.NotificationFormat, why string, into any) Request {
	w := newWorld(t, chat)
	w.expect()
	w.Tenants = []Tenant{stalled("a", api.ReasonInvalidWindow, why)}
	request, err := Format(format, w.expect("The controller db is stalled in 1 namespace")[0], "eu/1")
	err = errors.Join(err, json.Unmarshal(request.Body, into))
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func TestSlackGetsOnlyPlainText(t *testing.T) {
	for _, why := range []string{tenantText, strings.Repeat("&é", 5000)} {
		var body struct {
			Text   string
			Blocks []struct {
				Type string
				Text struct{ Type, Text string }
			}
		}
		formatted(t, api.FormatSlack, why, &body)
		lines := strings.Split(body.Text, "\n")
		if len(lines) != 7 || lines[1] != "```" || lines[6] != "```" || strings.Count(body.Text, "```") != 2 ||
			strings.ContainsAny(body.Text, "<>\u202e") {
			t.Errorf("the tenant's text is not confined to one line of the code block:\n%s", body.Text)
		}
		if lines[2] != "Where: a, in cluster eu/1" || lines[4] != "Next: kubectl stagger explain db -n a" ||
			len(body.Blocks) != 5 {
			t.Fatalf("%+v", body)
		}
		for _, block := range body.Blocks {
			text := block.Text.Text
			if block.Text.Type != "plain_text" || strings.ContainsAny(text, "<>\n") ||
				utf8.RuneCountInString(text) > 3000 {
				t.Errorf("%+v", block)
			}
		}
		got := body.Blocks[2].Text.Text
		if why == tenantText && (!strings.Contains(got, "&lt;!channel&gt;") || !strings.Contains(got, "&amp;lt;")) {
			t.Error(got)
		}
	}
}

func TestTeamsGetsACardWithoutMarkdown(t *testing.T) {
	var body struct {
		Type        string
		Attachments []struct {
			ContentType string
			Content     struct {
				Type string
				Body []struct {
					Type, Text string
					Inlines    []struct{ Type, Text string }
				}
			}
		}
	}
	formatted(t, api.FormatTeams, tenantText+"{{{TIME(2027-01-01T00:00:00Z)}}", &body)
	card := body.Attachments[0]
	if body.Type != "message" || card.ContentType != "application/vnd.microsoft.card.adaptive" ||
		card.Content.Type != "AdaptiveCard" {
		t.Errorf("%+v", body)
	}
	for _, block := range card.Content.Body {
		if block.Type != "RichTextBlock" || block.Text != "" || block.Inlines[0].Type != "TextRun" ||
			strings.Contains(block.Inlines[0].Text, "{{") {
			t.Errorf("%+v", block)
		}
	}
	got := card.Content.Body[2].Inlines[0].Text
	if !strings.Contains(got, "<!channel> @here [log in](https://x.test)") {
		t.Error(got)
	}
}

func TestACloudEventHasTheRequiredAttributes(t *testing.T) {
	var event struct {
		SpecVersion, ID, Source, Type, Subject string
		Time                                   time.Time
		Data                                   struct {
			ID, Cluster     string
			Count           int
			Namespaces, Why []string
		}
	}
	request := formatted(t, api.FormatCloudEvents, tenantText, &event)
	if request.ContentType != "application/cloudevents+json; charset=utf-8" || event.SpecVersion != "1.0" ||
		event.ID == "" || event.Time.IsZero() ||
		event.Source != "/clusters/eu%2F1/apis/stagger.dev/v1alpha1/controllerclasses/db" ||
		event.Type != "dev.stagger.stalled" || event.Subject != "db" {
		t.Errorf("%s: %s", request.ContentType, request.Body)
	}
	data := event.Data
	if data.ID != event.ID || data.Cluster != "eu/1" || data.Count != 1 || data.Namespaces[0] != "a" ||
		!strings.Contains(data.Why[0], "<!channel>") {
		t.Errorf("%+v", data)
	}
}
