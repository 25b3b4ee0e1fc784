package page_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/explain/internal/sample"
)

// A browser is a headless Chromium with one page open. It is driven through the
// DevTools pipe, which carries JSON messages with a zero byte after each.
type browser struct {
	t       *testing.T
	out     *os.File
	in      *bufio.Reader
	calls   int
	session string
	// events holds the ones that have come so far, by method.
	events map[string][]gjson.Result
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	// A browser calls its maker, so it runs in a network namespace that leads nowhere.
	chromium := func(args ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--net", "--map-root-user", "chromium"}, args...)...)
	}
	if out, err := chromium("--version").CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skip("this needs chromium on PATH, and the right to make a network namespace")
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	commands, out, outErr := os.Pipe()
	in, replies, inErr := os.Pipe()
	if outErr != nil || inErr != nil {
		t.Fatal(outErr, inErr)
	}
	defer commands.Close()
	defer replies.Close()
	process := chromium("--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--remote-debugging-pipe", "--window-size=1280,800", "--user-data-dir="+t.TempDir())
	process.ExtraFiles = []*os.File{commands, replies}
	process.Stderr = io.Discard // so that Wait also waits for its children, which write to the profile
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = out.Close() // which tells it to exit
		_ = process.Wait()
		_ = in.Close()
	})
	b := &browser{t: t, out: out, in: bufio.NewReader(in), events: map[string][]gjson.Result{}}
	target := b.call("Target.createTarget", sample.Object{"url": "about:blank"}).Get("targetId").Str
	b.session = b.call("Target.attachToTarget", sample.Object{"targetId": target, "flatten": true}).Get("sessionId").Str
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", sample.Object{})
	}
	b.call("Emulation.setFocusEmulationEnabled", sample.Object{"enabled": true})
	return b
}

func (b *browser) receive() gjson.Result {
	text, err := b.in.ReadString(0)
	if err != nil {
		b.t.Fatalf("read from the browser: %v", err)
	}
	message := gjson.Parse(text)
	if method := message.Get("method").Str; method != "" {
		b.events[method] = append(b.events[method], message.Get("params"))
	}
	return message
}

func (b *browser) call(method string, params sample.Object) gjson.Result {
	b.calls++
	message := sample.Object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	sample.Must(b.out.Write(append(sample.Must(json.Marshal(message)), 0)))
	for {
		if reply := b.receive(); reply.Get("error").Exists() {
			b.t.Fatalf("%s: %s", method, reply.Get("error"))
		} else if reply.Get("id").Int() == int64(b.calls) {
			return reply.Get("result")
		}
	}
}

func (b *browser) open(page []byte) {
	path := filepath.Join(b.t.TempDir(), "page.html")
	if err := os.WriteFile(path, page, 0o600); err != nil {
		b.t.Fatal(err)
	}
	clear(b.events)
	b.call("Page.navigate", sample.Object{"url": "file://" + path})
	for len(b.events["Page.loadEventFired"]) == 0 {
		b.receive()
	}
}

func (b *browser) eval(expression string) string {
	return b.call("Runtime.evaluate", sample.Object{"expression": expression, "returnByValue": true}).Get("result.value").String()
}

func (b *browser) press(keys ...string) {
	for _, key := range keys {
		event := sample.Object{"type": "keyDown", "key": key}
		if len(key) == 1 {
			event["text"] = key
		}
		b.call("Input.dispatchKeyEvent", event)
	}
}
