//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// tab is one of a headless Chromium's.
type tab struct {
	*session
	ctx context.Context
}

// openBrowser starts a Chromium that can reach nothing but loopback.
func (s *session) openBrowser() tab {
	s.Helper()
	browser, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(awaitTimeout), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost"))...)
	s.Cleanup(stop)
	return tab{s, browser}.newTab(chromedp.WithErrorf(func(string, ...any) {})) // it complains of every event that is newer than itself
}

func (t tab) newTab(options ...chromedp.ContextOption) tab {
	t.Helper()
	ctx, stop := chromedp.NewContext(t.ctx, options...)
	t.Cleanup(stop)
	t.check(chromedp.Run(ctx))
	chromedp.ListenTarget(ctx, func(event any) {
		switch event := event.(type) {
		case *page.EventJavascriptDialogOpening: // JupyterLab asks before it is left
			go func() { _ = chromedp.Run(ctx, page.HandleJavaScriptDialog(true)) }()
		case *runtime.EventExceptionThrown:
			if details := event.ExceptionDetails; strings.Contains(details.URL, "/ui/static/") {
				t.Errorf("%s: %v", details.URL, details)
			}
		}
	})
	return tab{t.session, ctx}
}

func (t tab) try(actions ...chromedp.Action) error {
	ctx, cancel := context.WithTimeout(t.ctx, awaitTimeout/2)
	defer cancel()
	return chromedp.Run(ctx, append([]chromedp.Action{page.BringToFront()}, actions...)...)
}

// do shows what the page says if it fails.
func (t tab) do(what string, actions ...chromedp.Action) {
	t.Helper()
	if err := t.try(actions...); err != nil {
		text, _ := t.text("body")
		t.screenshot("failure")
		t.Fatalf("%s: %v\nThe page says:\n%s", what, err, text)
	}
}

func (t tab) visit(url string) {
	t.Helper()
	t.do("opening "+url, chromedp.Navigate(url))
}

// evaluate runs a function of JavaScript on the first element that a selector finds.
func (t tab) evaluate(selector, function string, result any) error {
	quoted, _ := json.Marshal(selector)
	return t.try(chromedp.Evaluate(fmt.Sprintf("(%s)(document.querySelector(%s))", function, quoted), result))
}

func (t tab) text(selector string) (text string, err error) {
	err = t.evaluate(selector, "element => element?.innerText ?? ''", &text)
	return text, err
}

// see waits until an element shows some texts.
func (t tab) see(selector string, parts ...string) {
	t.Helper()
	t.await(func() error {
		text, err := t.text(selector)
		if err == nil {
			err = contains(text, parts...)
		}
		if err != nil {
			body, _ := t.text("body")
			return fmt.Errorf("in %s: %w\nThe page says:\n%s", selector, err, body)
		}
		return nil
	})
}

// click uses the mouse, once nothing covers the element. A live page may replace it at any time, so it is found anew for each try.
func (t tab) click(selector string) {
	t.Helper()
	const middle = `element => {
		element.scrollIntoView({block: 'center'});
		const {x, y, width, height} = element.getBoundingClientRect(), point = [x + width / 2, y + height / 2];
		if (!element.contains(document.elementFromPoint(...point))) throw new Error('it is covered');
		return point;
	}`
	var point [2]float64
	t.await(func() error {
		if err := t.evaluate(selector, middle, &point); err != nil {
			body, _ := t.text("body")
			return fmt.Errorf("clicking %s: %w\nThe page says:\n%s", selector, err, body)
		}
		return nil
	})
	t.do("clicking "+selector, chromedp.MouseClickXY(point[0], point[1]))
}

// fill replaces a field's text.
func (t tab) fill(selector, text string) {
	t.Helper()
	t.click(selector)
	t.check(t.evaluate(selector, "element => element.select?.() ?? null", nil))
	t.do("typing in "+selector, input.InsertText(text))
}

func (t tab) link(selector string) (url string) {
	t.Helper()
	t.await(func() error { return t.evaluate(selector, "element => element.href", &url) })
	return url
}

// screenshot saves the page if TRAINYARD_E2E_SCREENSHOTS names a folder.
func (t tab) screenshot(name string) {
	t.Helper()
	var picture []byte
	if folder := os.Getenv("TRAINYARD_E2E_SCREENSHOTS"); folder != "" && t.try(chromedp.CaptureScreenshot(&picture)) == nil {
		t.check(os.WriteFile(filepath.Join(folder, strings.ReplaceAll(t.Name(), "/", "-")+"-"+name+".png"), picture, 0o644))
	}
}

func awaitPromise(parameters *runtime.EvaluateParams) *runtime.EvaluateParams {
	return parameters.WithAwaitPromise(true)
}
