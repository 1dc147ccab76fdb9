package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// viewersZone is not the server's, and is no whole number of hours from UTC.
const viewersZone = "Asia/Kolkata"

var world *scenario.World

func TestMain(m *testing.M) {
	os.Exit(scenario.Main(m, func(w *scenario.World) error {
		world = w
		return w.StartOperator(context.Background())
	}))
}

// serve runs a dashboard as a user in some groups, until the test ends.
func serve(c *scenario.Case, options Options, user string, groups ...string) *Server {
	c.T.Helper()
	config := rest.CopyConfig(world.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	var err error
	options.Client, err = client.NewWithWatch(config, client.Options{Scheme: world.Client.Scheme()})
	c.Must(err)
	server, err := Listen(c.T.Context(), options)
	c.Must(err)
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(c.T.Context()) }()
	c.T.Cleanup(func() { c.Must(<-ended) })
	return server
}

func serveAdmin(c *scenario.Case, options Options) *Server {
	return serve(c, options, "kim", "system:masters")
}

// page is the dashboard in a browser of its own.
type page struct {
	*scenario.Case
	tab context.Context
}

func open(c *scenario.Case, server *Server, zone string) *page {
	c.T.Helper()
	var program string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil && program == "" {
			program = path
		}
	}
	switch {
	case program == "" && os.Getenv("CI") != "":
		c.T.Fatal("chromium is not on PATH")
	case program == "":
		c.T.Skip("chromium is not on PATH")
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*time.Minute), // a busy machine can take longer than the default to start it
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	c.T.Cleanup(stopBrowser)
	tab, closeTab := chromedp.NewContext(allocator)

	messages, faults := chromedp.Console(tab), make(chan []string)
	go func() {
		var found []string
		for message, err := range messages {
			if err != nil {
				break
			}
			if message.IsException() || message.Source == "security" {
				found = append(found, message.Text)
			}
		}
		faults <- found
	}()
	c.T.Cleanup(func() {
		closeTab()
		if found := <-faults; len(found) > 0 {
			c.T.Errorf("the browser reported: %s", strings.Join(found, "\n"))
		}
	})

	_, err := chromedp.Call(tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	c.Must(err)
	_, err = chromedp.Call(tab, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: "en-GB"})
	c.Must(err)
	p := &page{c, tab}
	p.do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(server.URL()))
	p.shows("#connection", "Live")
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.T.Helper()
	p.Must(chromedp.Do(p.tab, steps...))
}

// eval calls a JavaScript function, and gives its result as text.
func (p *page) eval(function string, args ...any) string {
	p.T.Helper()
	encoded, err := json.Marshal(append([]any{}, args...))
	p.Must(err)
	call := fmt.Sprintf("Promise.resolve((%s)(...%s)).then(String)", function, encoded)
	result, err := chromedp.Run(p.tab, chromedp.Evaluate[string](call, chromedp.EvalAwaitPromise))
	p.Must(err)
	return result
}

// shows waits until the visible text of what a selector finds has each text, or lacks it if it begins with "!".
func (p *page) shows(selector string, texts ...string) {
	p.T.Helper()
	p.Eventually(func() error {
		shown := p.eval(`s => [...document.querySelectorAll(s)].map(e => e.innerText || e.ariaLabel).join(" ").replace(/\s+/g, " ")`, selector)
		for _, text := range texts {
			if text, absent := strings.CutPrefix(text, "!"); strings.Contains(shown, text) == absent {
				return fmt.Errorf("want %q present=%t in %s: %s", text, !absent, selector, shown)
			}
		}
		return nil
	})
}

// focus waits for an element and gives it the keyboard.
func (p *page) focus(selector string) {
	p.T.Helper()
	p.Eventually(func() error {
		if p.eval(`s => { const e = document.querySelector(s); e?.focus(); e?.select?.(); return e === document.activeElement && e.tabIndex >= 0 }`, selector) != "true" {
			return fmt.Errorf("the keyboard cannot reach %s", selector)
		}
		return nil
	})
}

func (p *page) keys(text string) { p.T.Helper(); p.do(chromedp.KeyEvent(text)) }

// press presses Enter on the button with a key.
func (p *page) press(key string) {
	p.T.Helper()
	p.focus(fmt.Sprintf("button[data-key=%q]", key))
	p.keys("\r")
}

func (p *page) fill(field, text string) {
	p.T.Helper()
	p.focus("dialog[open] [name=" + field + "]")
	p.keys(text)
}

// submit confirms the open dialog, and waits for what the page then says.
func (p *page) submit(said string) {
	p.T.Helper()
	p.focus("dialog[open] .primary")
	p.keys("\r")
	p.shows("#toast, dialog[open] [role=alert]", said)
}

func (p *page) prefer(scheme string) {
	p.T.Helper()
	_, err := chromedp.Call(p.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	p.Must(err)
}
