package page_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/conversation"
	"github.com/retake/retake/internal/explain/internal/sample"
	"github.com/retake/retake/internal/explain/page"
	"github.com/retake/retake/internal/testkit"
)

func TestPage(t *testing.T) {
	b := startBrowser(t)
	// want demands that an expression's value holds some text. Within it, q is a
	// selector's first element and n counts them all.
	want := func(t *testing.T, expression, text string) {
		t.Helper()
		got := b.eval(`((q, n) => String(` + expression + `))(s => document.querySelector(s), s => document.querySelectorAll(s).length)`)
		if !strings.Contains(got, text) {
			t.Errorf("%s is %q, want %q in it", expression, got, text)
		}
	}
	open := func(name string, write func(io.Writer) error, check func(*testing.T)) {
		var html bytes.Buffer
		testkit.Check(t, write(&html))
		b.open(html.Bytes())
		t.Run(name, func(t *testing.T) {
			check(t)
			if errors := slices.Concat(b.events["Runtime.exceptionThrown"], b.events["Log.entryAdded"]); len(errors) > 0 {
				t.Errorf("the console has errors: %v", errors)
			}
			for _, request := range b.events["Network.requestWillBeSent"][1:] {
				if url := request.Get("request.url").Str; url != "data:," {
					t.Errorf("the page asked for %s", url)
				}
			}
		})
	}
	show := func(name string, r, other *conversation.Recording, check func(*testing.T)) {
		open(name, func(w io.Writer) error { return page.Write(w, r, other) }, check)
	}

	verbs := []string{"infer", "infer", "infer"}
	show("two takes", sample.Chain(verbs, "x", "y", "z"), sample.Chain(verbs, "x", "!"), func(t *testing.T) {
		t.Helper()
		want(t, `[...document.querySelectorAll(".node")].map(node => node.className)`, "node completed,node failed,node skipped")
		want(t, `getComputedStyle(q(".node.failed")).backgroundColor !== getComputedStyle(q(".node.completed")).backgroundColor`, "true")
		want(t, `q("#first").innerText`, "First divergence: b")
		want(t, `q(".row[aria-selected=true]").innerText`, "first divergence")
		want(t, `q(".side:last-child").offsetLeft > q(".side").offsetLeft`, "true")
		want(t, `q(".side:last-child").innerText`, "OUTPUT_SCHEMA_INVALID")
		b.press("ArrowUp")
		want(t, `q("#name").innerText + n(".difference")`, "a0")
		b.press("n", "n")
		want(t, `q(".difference").innerText`, "Follows from b")
	})

	show("themes", sample.Chain(verbs, "x"), nil, func(t *testing.T) {
		t.Helper()
		const isDark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`
		for _, scheme := range []string{"light", "dark"} {
			b.call("Emulation.setEmulatedMedia", sample.Object{"features": []sample.Object{{"name": "prefers-color-scheme", "value": scheme}}})
			want(t, isDark, fmt.Sprint(scheme == "dark"))
		}
		b.press("t")
		want(t, isDark, "false")
	})

	const hostile = `</script><script>window.ran=1</script><img src=x onerror="window.ran=1"> **bold** {{data}}`
	show("hostile text", sample.Record(t, 1, sample.Chat(hostile, hostile+"\x1b[2J\u202e", hostile), sample.Post("https://x.test/"+hostile, hostile, hostile)), nil, func(t *testing.T) {
		t.Helper()
		want(t, `q(".block.assistant .text").textContent`, hostile+`\u001b[2J\u202e`)
		b.press("r", "ArrowDown")
		want(t, `q("#body").innerText`, "POST https://x.test/"+hostile)
		want(t, `[window.ran, n("img"), n("script")].join()`, ",0,2")
		want(t, `typeof window.ran`, "undefined")
	})

	open("a hunt", func(w io.Writer) error { return writeSampleHunt(w, hostile) }, func(t *testing.T) {
		t.Helper()
		want(t, `[...q("#picker").children].map(take => take.className)`, "completed,failed,unknown")
		want(t, `q("#findings").innerText`, "culprit: call 1 of 1")
		want(t, `[...document.querySelectorAll(".decisive")].map(row => row.textContent)`, "no reply kept1 of 4 failed✕✓✓✓,every reply kept2 of 2 failed✕✕")
		want(t, `q("#findings h3").innerText`, "1. decide")
		want(t, `q("#chosen .block.failed").textContent`, "call 1 · the culprit"+hostile)
		want(t, `q("#picker button").click() ?? q("#chosen h2").innerText + q("#chosen .text").innerText`, "takes/1fine")
		want(t, `[window.ran, n("img"), n("script")].join()`, ",0,2")
	})

	var many []sample.Call
	for i := range 500 {
		question := fmt.Sprint("question ", i, ".")
		many = append(many, sample.Chat("s", "", question).Streamed("first"), sample.Chat("s", "second", question, "first", "go on"))
	}
	show("a thousand exchanges", sample.Record(t, 1, many...), nil, func(t *testing.T) {
		t.Helper()
		// Only the chosen exchange is drawn, which is what keeps a long page quick.
		want(t, `[n(".row"), n(".exchange"), n(".wait")].join()`, "1000,1,500")
		want(t, `q(".bar").title`, "first token at 300 ms")
		b.press("End")
		want(t, `q("#body").innerText`, "continues #999")
		b.press("/", "n", " ", "7", "7", ".", "Enter", "ArrowDown")
		want(t, `q("#count").innerText + q("#name").innerText`, "1 of 1,000#155 m")
	})
}
