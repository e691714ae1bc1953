package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A browser is one tab of a real Chromium, driven over its DevTools pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	calls    int
	// faults are the page's uncaught exceptions, and what its content policy has blocked.
	faults []string
}

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not installed")
	}
	chromium := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(), "--disable-gpu", "--disable-quic",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox") // it will not start as root otherwise
	}
	theirCommands, commands, _ := os.Pipe()
	replies, theirReplies, _ := os.Pipe()
	chromium.ExtraFiles = []*os.File{theirCommands, theirReplies}
	chromium.Stderr = new(strings.Builder) // so that Wait waits for its helpers too
	if err := chromium.Start(); err != nil {
		t.Fatal(err)
	}
	theirCommands.Close()
	theirReplies.Close()
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	t.Cleanup(func() {
		commands.Close() // which ends it
		_ = chromium.Wait()
		replies.Close()
		for _, fault := range b.faults {
			t.Error(fault)
		}
	})
	target := b.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	b.call("Runtime.enable", nil)
	b.call("Log.enable", nil)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	return b
}

// call returns nil if the browser refuses, as it does in the middle of a navigation.
func (b *browser) call(method string, parameters object) object {
	b.t.Helper()
	b.calls++
	command := object{"id": b.calls, "method": method}
	if parameters != nil {
		command["params"] = parameters
	}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	fmt.Fprintf(b.commands, "%s\x00", must(json.Marshal(command)))
	for {
		text, err := b.replies.ReadString(0)
		if err != nil {
			b.t.Fatalf("chromium has ended: %v", err)
		}
		var reply struct {
			ID     int
			Method string
			Result object
		}
		if err := json.Unmarshal([]byte(text[:len(text)-1]), &reply); err != nil {
			b.t.Fatal(err)
		}
		if reply.ID == b.calls {
			return reply.Result
		}
		if reply.Method == "Runtime.exceptionThrown" || reply.Method == "Log.entryAdded" && strings.Contains(text, `"source":"security"`) {
			b.faults = append(b.faults, text)
		}
	}
}

// visit returns once the page has been drawn for the link. Until then it may show the last one's.
func (b *browser) visit(url string) {
	b.call("Page.navigate", object{"url": url})
	b.awaitFrames()
}

func (b *browser) awaitFrames() {
	b.eval("new Promise(setTimeout).then(() => new Promise(requestAnimationFrame)).then(() => new Promise(requestAnimationFrame))")
}

// visitAnew opens a link in a page that holds nothing yet.
func (b *browser) visitAnew(url string) {
	b.visit("about:blank")
	b.await("location.href", "about:blank")
	b.visit(url)
}

// eval gives a script's value as text.
func (b *browser) eval(script string) string {
	result, _ := b.call("Runtime.evaluate", object{"expression": script, "awaitPromise": true, "returnByValue": true})["result"].(object)
	if result["description"] != nil {
		return fmt.Sprint(result["description"])
	}
	return fmt.Sprint(result["value"])
}

// await waits until a script's value contains want.
func (b *browser) await(script, want string) {
	b.t.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		got := b.eval(script)
		if strings.Contains(got, want) {
			return
		}
		if time.Since(start) > time.Minute {
			b.t.Fatalf("%s is %q, want %q", script, got, want)
		}
	}
}

// awaitText waits until an element shows a text, whatever its line breaks.
func (b *browser) awaitText(selector, want string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(e => e.checkVisibility() && e.innerText.replace(/\s+/g, " "))(document.querySelector(%q))`, selector), want)
}

func (b *browser) focus(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(e => (e.focus(), e === document.activeElement))(document.querySelector(%q))`, selector), "true")
}

// follow opens a link by keyboard, again if a redraw took it away before the key came.
func (b *browser) follow(selector string) {
	b.t.Helper()
	b.eval(`window.isFollowed = false; addEventListener("click", () => { isFollowed = true }, { once: true, capture: true })`)
	until(b.t, selector+" is followed", func() bool {
		b.focus(selector)
		b.press("Enter")
		return b.eval("window.isFollowed") != "false"
	})
	b.awaitFrames()
}

// enter types over what a field holds.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.focus(selector)
	b.eval("document.activeElement.select()")
	b.call("Input.insertText", object{"text": text})
	b.press("Enter")
}

// spot gives the place that is at a share of an element's width.
func (b *browser) spot(selector string, share float64) (x, y float64) {
	const script = `(r => (r.x + %g * r.width) + " " + (r.y + 9))(document.querySelector(%q).getBoundingClientRect())`
	_, _ = fmt.Sscan(b.eval(fmt.Sprintf(script, share, selector)), &x, &y)
	return x, y
}

func (b *browser) tap(selector string, share float64) {
	x, y := b.spot(selector, share)
	b.call("Input.dispatchTouchEvent", object{"type": "touchStart", "touchPoints": []object{{"x": x, "y": y}}})
	b.call("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}})
}

// mouse sends events such as mouseMoved, all at one spot.
func (b *browser) mouse(x, y float64, kinds ...string) {
	for _, kind := range kinds {
		event := object{"type": kind, "x": x, "y": y}
		if kind != "mouseMoved" {
			event["button"], event["clickCount"] = "left", 1
		}
		b.call("Input.dispatchMouseEvent", event)
	}
}

// resize lasts until the test ends.
func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	b.t.Cleanup(func() { b.call("Emulation.clearDeviceMetricsOverride", nil) })
}

// throughout holds a script to one value in every frame, until the page has shown so many more ticks.
func (b *browser) throughout(ticks int, script, want string) {
	b.t.Helper()
	got := b.eval(fmt.Sprintf(`(async () => {
		for (const seen = new Set(); seen.size <= %d; await new Promise(requestAnimationFrame)) {
			const got = String(%s);
			if (got !== %q) return got;
			seen.add(document.querySelector("#link").textContent);
		}
		return %[3]q;
	})()`, ticks, script, want))
	if got != want {
		b.t.Fatalf("%s became %q, want %q", script, got, want)
	}
}

// awaitUncut waits until an element shows a text on the first screen, where no box around it cuts any of it off.
func (b *browser) awaitUncut(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`((root, text) => {
		for (const walk = document.createTreeWalker(root, NodeFilter.SHOW_TEXT); walk.nextNode(); ) {
			const node = walk.currentNode, at = node.data.indexOf(text), range = new Range();
			if (at < 0) continue;
			range.setStart(node, at);
			range.setEnd(node, at + text.length);
			const isSeen = (x, y) => document.elementFromPoint(x, y) === node.parentElement;
			return [...range.getClientRects()].every(r => isSeen(r.left + 1, r.top + 3) && isSeen(r.right - 1, r.bottom - 3));
		}
	})(document.querySelector(%q), %q)`, selector, text), "true")
}

func (b *browser) press(key string) {
	key, isShifted := strings.CutPrefix(key, "Shift+")
	event := object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Enter": 13, "ArrowLeft": 37, "ArrowDown": 40}[key]}
	if isShifted {
		event["modifiers"] = 8
	}
	if key == "Enter" {
		event["text"] = "\r"
	}
	b.call("Input.dispatchKeyEvent", event)
	b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key})
}
