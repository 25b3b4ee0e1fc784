package retake_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retake/retake"
	"github.com/retake/retake/replay/replaytest"
)

// A run stands in for a test, so that one name can be recorded and then replayed, and may fail.
type run struct {
	testing.TB
	cleanups []func()
	failures []string
}

func (r *run) Name() string     { return "TestAgent" }
func (r *run) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }
func (r *run) Failed() bool     { return len(r.failures) > 0 }
func (r *run) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

// play runs body as a test that records or replays in dir, and returns that test's failures.
func play(t *testing.T, dir string, records bool, body func(context.Context, *http.Client)) string {
	t.Helper()
	t.Setenv("RETAKE_RECORD", strconv.FormatBool(records))
	r, opts := &run{TB: t}, replaytest.Options{Dir: dir}
	body(opts.Context(r), opts.Client(r))
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return strings.Join(r.failures, "\n")
}

func TestConcurrentCallsGetTheirOwnResults(t *testing.T) {
	var effects atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, effects.Add(1)) }))
	defer server.Close()
	agent := func(results *[100]string) func(context.Context, *http.Client) {
		return func(ctx context.Context, client *http.Client) {
			lookup := retake.Tool("lookup", func(context.Context, int) (int64, error) { return effects.Add(1), nil })
			ask := retake.Step("ask", func(ctx context.Context, i int) (string, error) {
				row, err := lookup(ctx, i)
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil) // equal in every step
				res, sendErr := client.Do(req)
				if sendErr != nil {
					return "", sendErr
				}
				defer res.Body.Close()
				reply, readErr := io.ReadAll(res.Body)
				return fmt.Sprint(row, " ", string(reply)), errors.Join(err, readErr)
			})
			var calls sync.WaitGroup
			for i := range results {
				calls.Go(func() {
					var err error
					if results[i], err = ask(ctx, i); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
		}
	}
	var live, replayed [100]string
	dir := t.TempDir()
	if failures := play(t, dir, true, agent(&live)) + play(t, dir, false, agent(&replayed)); failures != "" {
		t.Fatal(failures)
	}
	if live != replayed || effects.Load() != 200 {
		t.Errorf("after %d effects, live gave %q and replay %q", effects.Load(), live, replayed)
	}
	if cassettes, _ := filepath.Glob(filepath.Join(dir, "TestAgent", "ask.*", "*.yaml")); len(cassettes) != 100 {
		t.Errorf("the steps' folders hold %d cassettes", len(cassettes))
	}
}

func TestAToolEndsAlikeLiveAndInReplay(t *testing.T) {
	type row struct {
		At    time.Time
		Big   int64
		Extra any
	}
	var outcomes [2][]any
	dir := t.TempDir()
	for i, records := range []bool{true, false} {
		lookup := retake.Tool("lookup", func(_ context.Context, id int) (row, error) {
			switch {
			case !records:
				t.Error("the tool ran in replay")
			case id == 1:
				return row{Big: 5}, fmt.Errorf("row 1: %w", sql.ErrNoRows)
			case id == 2:
				return row{}, context.DeadlineExceeded
			}
			return row{time.Now(), 1<<62 + 1, 3}, nil
		}, sql.ErrNoRows)
		failures := play(t, dir, records, func(ctx context.Context, _ *http.Client) {
			for id := range 3 {
				out, err := lookup(ctx, id)
				outcomes[i] = append(outcomes[i], out, fmt.Sprint(err), errors.Is(err, sql.ErrNoRows), errors.Is(err, context.DeadlineExceeded))
			}
		})
		if failures != "" {
			t.Fatal(failures)
		}
	}
	if !reflect.DeepEqual(outcomes[0], outcomes[1]) {
		t.Errorf("live gave %v, and replay %v", outcomes[0], outcomes[1])
	}
}

func TestMistakesFailTheTestEvenIfHidden(t *testing.T) {
	type private struct{ id int }
	double := retake.Tool("double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	open := retake.Tool("open", func(_ context.Context, n int) ([]*private, error) { return []*private{{id: n}}, nil })
	dir := t.TempDir()
	for _, c := range []struct {
		records bool
		call    func(context.Context)
		want    string
	}{
		{true, func(ctx context.Context) { _, _ = double(ctx, 1) }, ""},
		{false, func(ctx context.Context) { _, _ = double(ctx, 2) }, "no fixture has this input"},
		{true, func(ctx context.Context) { _, _ = open(ctx, 1) }, "JSON leaves out retake_test.private.id"},
		{false, func(ctx context.Context) { _, _ = double(ctx, 1) }, ""}, // the failed take has replaced nothing
	} {
		got := play(t, dir, c.records, func(ctx context.Context, _ *http.Client) { c.call(ctx) })
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("the test failed with %q, and not %q", got, c.want)
		}
	}
}

func TestValuesThatJSONWouldDropAreRefused(t *testing.T) {
	type (
		id    int
		User  struct{ ID int }
		Order struct{ ID int }
		named struct{ Name string }
	)
	for want, input := range map[string]any{
		".id": struct{ id }{7},
		"User.ID": struct {
			User
			*Order
		}{User: User{7}},
		"Order.ID": struct {
			Order
			ID string
		}{Order: Order{7}},
		"": struct {
			named
			User
			Order `json:"order"`
		}{named{"ann"}, User{7}, Order{8}},
	} {
		lookup := retake.Tool("lookup", func(context.Context, any) (bool, error) { return true, nil })
		play(t, t.TempDir(), true, func(ctx context.Context, _ *http.Client) {
			if _, err := lookup(ctx, input); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%T gave the error %v, want %q", input, err, want)
			}
		})
	}
}

func TestInputsThatDifferInInvalidUTF8AreToldApart(t *testing.T) {
	type name string
	for kind, input := range map[string]func(text string) any{
		"a string": func(text string) any { return text },
		"a field":  func(text string) any { return struct{ Names []name }{[]name{name(text)}} },
		"a key":    func(text string) any { return map[string]int{text: 1} },
		"raw JSON": func(text string) any { return json.RawMessage(`"` + text + `"`) },
	} {
		t.Run(kind, func(t *testing.T) {
			calls, dir := 0, t.TempDir()
			tool := retake.Tool("count", func(context.Context, any) (int, error) {
				calls++
				return calls, nil
			})
			ask := func(texts ...string) (got []int) {
				failures := play(t, dir, calls == 0, func(ctx context.Context, _ *http.Client) {
					for _, text := range texts {
						n, _ := tool(ctx, input(text)) // the test reports a miss
						got = append(got, n)
					}
				})
				if failures != "" {
					t.Fatal(failures)
				}
				return got
			}
			ask("caf\xe9", "caf\xe8", "caf\ufffd")
			if got := ask("caf\ufffd", "caf\xe9", "caf\xe8"); !slices.Equal(got, []int{3, 1, 2}) {
				t.Errorf("replay gave the results %v", got)
			}
		})
	}
}
