package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

// viewersZone is not the server's, and is no whole number of hours from UTC.
const viewersZone = "Asia/Kolkata"

// The widths of the page, in pixels.
const (
	desktop = 1440
	phone   = 360
)

var (
	errNoBrowser = errors.New("chromium is not on PATH")
	stopBrowser  = func() {}
	// browser is shared by all tests, because it takes longer to start than most of them take.
	browser = sync.OnceValues(startBrowser)
)

func startBrowser() (context.Context, error) {
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	found := slices.IndexFunc(names, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if found < 0 {
		return nil, errNoBrowser
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(names[found]),
		chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*time.Minute), // a busy machine can take longer than the default to start it
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	var allocator context.Context
	allocator, stopBrowser = chromedp.NewExecAllocator(context.Background(), options...)
	first, _ := chromedp.NewContext(allocator)
	return first, chromedp.Do(first, chromedp.Navigate("about:blank"))
}

// page is the dashboard in a tab. On a desktop it is worked by keyboard, and on a phone by pointing.
type page struct {
	*scenario.Case
	tab   context.Context
	width int
}

// pages are the same dashboard on a desktop and on a phone.
type pages []*page

func openBoth(c *scenario.Case, address string) pages {
	c.T.Helper()
	return pages{open(c, address, viewersZone, desktop), open(c, address, viewersZone, phone)}
}

func (all pages) shows(selector string, texts ...string) {
	all[0].T.Helper()
	for _, p := range all {
		p.shows(selector, texts...)
	}
}

func (all pages) press(key string) {
	all[0].T.Helper()
	for _, p := range all {
		p.press(key)
	}
}

func (all pages) filter(text string) {
	all[0].T.Helper()
	for _, p := range all {
		p.filter(text)
	}
}

func open(c *scenario.Case, address, zone string, width int) *page {
	c.T.Helper()
	shared, err := browser()
	if errors.Is(err, errNoBrowser) && os.Getenv("CI") == "" {
		c.T.Skip(err)
	}
	c.Must(err)
	tab, closeTab := chromedp.NewContext(shared)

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

	_, err = chromedp.Call(tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	c.Must(err)
	_, err = chromedp.Call(tab, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: "en-GB"})
	c.Must(err)
	// Each tab is to behave as if it were the one in front.
	_, err = chromedp.Call(tab, emulation.SetFocusEmulationEnabled,
		emulation.SetFocusEmulationEnabledParams{Enabled: true})
	c.Must(err)
	p := &page{c, tab, width}
	p.do(chromedp.EmulateViewport(int64(width), 844), chromedp.Navigate(address))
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

// shows waits until the visible text of what a selector finds has each text, or lacks it if it begins
// with "!". It also wants nothing of it to reach past the edge of the screen.
func (p *page) shows(selector string, texts ...string) {
	p.T.Helper()
	p.Eventually(func() error {
		cutOff, shown, _ := strings.Cut(p.eval(`s => {
			const found = [...document.querySelectorAll(s)];
			const wide = found.flatMap(e => [e, ...e.querySelectorAll(":not(.strip *)")])
				.find(e => e.getBoundingClientRect().right > innerWidth);
			const text = found.map(e => e.innerText || e.ariaLabel).join(" ").replace(/\s+/g, " ");
			return (wide?.cloneNode().outerHTML ?? "") + "\n" + text;
		}`, selector), "\n")
		if cutOff != "" {
			return fmt.Errorf("%s is cut off at %d px", cutOff, p.width)
		}
		for _, text := range texts {
			if text, absent := strings.CutPrefix(text, "!"); strings.Contains(shown, text) == absent {
				return fmt.Errorf("at %d px, want %q present=%t in %s: %s", p.width, text, !absent, selector, shown)
			}
		}
		return nil
	})
}

// focus waits for an element and gives it the keyboard.
func (p *page) focus(selector string) {
	p.T.Helper()
	p.Eventually(func() error {
		if p.eval(`s => { const e = document.querySelector(s); e?.focus(); e?.select?.(); `+
			`return e === document.activeElement && e.tabIndex >= 0 }`, selector) != "true" {
			return fmt.Errorf("the keyboard cannot reach %s", selector)
		}
		return nil
	})
}

func (p *page) keys(text string) { p.T.Helper(); p.do(chromedp.KeyEvent(text)) }

// activate presses Enter on a button. On a phone it clicks the button, which must be on screen and not covered.
func (p *page) activate(selector string) {
	p.T.Helper()
	if p.width != phone {
		p.focus(selector)
		p.keys("\r")
		return
	}
	p.Eventually(func() error {
		if p.eval(`s => {
			const e = document.querySelector(s);
			if (!e) return false;
			scrollBy(0, e.getBoundingClientRect().top - innerHeight / 2);
			e.closest("dialog, #pauses")?.scrollBy(0, e.getBoundingClientRect().top - innerHeight / 2);
			const { left, right, top, bottom } = e.getBoundingClientRect();
			const atCentre = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
			if (right > innerWidth || !e.contains(atCentre)) return false;
			e.focus();
			e.click();
			return true;
		}`, selector) != "true" {
			return fmt.Errorf("a finger cannot reach %s", selector)
		}
		return nil
	})
}

// press activates the button with a key.
func (p *page) press(key string) {
	p.T.Helper()
	p.activate(fmt.Sprintf("button[data-key=%q]", key))
}

// filter narrows the page, on which the Contexts of other tests are too.
func (p *page) filter(text string) {
	p.T.Helper()
	p.replace("#search", text)
}

func (p *page) fill(field, text string) {
	p.T.Helper()
	p.replace("dialog[open] [name="+field+"]", text)
}

// set is fill for a field that takes no typed text, such as a list or a date.
func (p *page) set(field, value string) {
	p.T.Helper()
	p.eval(`(s, value) => { const e = document.querySelector(s); e.value = value; e.dispatchEvent(new Event("input", `+
		`{ bubbles: true })) }`, "dialog[open] [name="+field+"]", value)
}

// replace pastes text over a field's, which is quicker than a key event for each letter.
func (p *page) replace(selector, text string) {
	p.T.Helper()
	p.focus(selector)
	p.eval(`text => document.execCommand("insertText", false, text)`, text)
}

// says waits until the open dialog has finished its preview and has the texts.
func (p *page) says(texts ...string) {
	p.T.Helper()
	p.shows("dialog[open]", append(texts, "Cancel", "!Checking…")...)
}

// submit confirms the open dialog, and waits for what the page then says.
func (p *page) submit(said ...string) {
	p.T.Helper()
	p.says()
	p.eval(`() => document.getElementById("toast").replaceChildren()`)
	p.activate("dialog[open] .primary")
	p.shows("#toast, dialog[open] [role=alert]", said...)
}

func (p *page) cancel() {
	p.T.Helper()
	p.activate("dialog[open] [data-cancel]")
}

func (p *page) prefer(scheme string) {
	p.T.Helper()
	_, err := chromedp.Call(p.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	p.Must(err)
}
