// Package cassettes reads HTTP recordings, and holds the settings and scopes that
// packages record and replay share.
//
// A folder has one file for each distinct request, with that request's replies in
// order. The files are go-vcr cassettes, version 2, with a few keys of their own.
package cassettes

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
)

// A Request is an HTTP request with its whole body.
type Request struct {
	Method string
	URL    string
	Header http.Header
	Body   []byte
}

// A Response is an HTTP reply with as much of its body as came.
type Response struct {
	// Status is 0 if the exchange ended before a reply began.
	Status int
	Header http.Header
	Body   []byte
	// End is empty for a whole reply, and otherwise "broken", "incomplete" or "open".
	End string
	// Duration is the time from the request to the end of the reply.
	Duration time.Duration
}

// Succeeded reports whether the reply is whole and no error.
func (r Response) Succeeded() bool {
	return exchange.Response{Status: r.Status, End: exchange.Ending(r.End)}.Succeeded()
}

// An Entry is one recorded request and the reply that it got.
type Entry struct {
	Request  Request
	Response Response
	// At is when the request was made.
	At time.Time
	// File is the cassette's slash-separated path in its folder.
	File string
}

// A Folder is a directory of cassettes. It is safe for concurrent use.
type Folder struct{ folder *store.Folder }

// OpenFolder returns the folder at dir, which need not exist yet. A nil policy
// stands for default [Settings] and the process's environment.
func OpenFolder(dir string, policy *Policy) (_ *Folder, err error) {
	if policy == nil {
		if policy, err = NewPolicy(Settings{}, os.Environ()); err != nil {
			return nil, err
		}
	}
	folder, err := store.OpenFolder(dir, (*match.Policy)(policy))
	if err != nil {
		return nil, err
	}
	return &Folder{folder}, nil
}

// Scopes returns the names of the folder's scopes, starting with "".
func (f *Folder) Scopes() ([]string, error) { return f.folder.Scopes() }

// Entries returns the exchanges of a scope in the order they were recorded. With
// an error for its damaged files, it still returns those of the others.
func (f *Folder) Entries(scope string) ([]Entry, error) {
	stored, err := f.folder.Entries(scope)
	entries := make([]Entry, len(stored))
	for i, e := range stored {
		req, res := e.Request, e.Response
		entries[i] = Entry{
			Request:  Request{req.Method, req.URL, req.Header, req.Body},
			Response: Response{res.Status, res.Header, res.Body, string(res.End), res.Duration},
			At:       e.At, File: e.File,
		}
	}
	return entries, err
}

// A Scope is a sub-folder with recordings and an order of its own, typically
// those of one test.
type Scope struct {
	// Name is any text. It is empty for the folder itself.
	Name string
	// Round tells one run of a test from the next. Each round is served the
	// scope's replies from the first, and replaces what an earlier round recorded.
	Round string
}

// WithScope returns a context whose requests belong to scope, whatever their
// Retake-Scope and Retake-Round headers say.
func WithScope(ctx context.Context, scope Scope) context.Context {
	return exchange.WithScope(ctx, exchange.Scope(scope))
}

// A Summary says what a run that recorded did to its folder.
type Summary struct {
	// Exchanges counts what was added to the take.
	Exchanges int
	// Fixtures counts the calls of a program's steps and tools that were saved.
	Fixtures int
	// InputTokens and OutputTokens add up what the replies say they used.
	InputTokens, OutputTokens int
	// New, Replaced and Unchanged count distinct requests.
	New, Replaced, Unchanged int
	// Removed counts the cassettes that are gone because their scope asked for nothing at all.
	Removed int
	// KeptAside counts the changes that wait for `retake accept`.
	KeptAside int
	// Failures lists the files in which failures would have replaced successes.
	Failures []string
	// Contested lists the files whose replies another command had recorded, and that this
	// one would have shortened or reordered.
	Contested []string
	// Ambiguous lists the files in which equal requests, outside any scope, got
	// different replies.
	Ambiguous []string
	// Fixed counts the old files that were rewritten without a secret that they held.
	Fixed int
	// Altered says, by file, why secrets were removed from a reply's body.
	Altered map[string][]string
}
