package attempt

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/store"
)

// A recordedCall is the fixture of one call of a program's step or tool.
type recordedCall struct {
	id     fixtures.ID
	folder *store.Folder
	scope  string
	path   string
	fixtures.Fixture
	// output is the fixture's as it is written. A program may depend on the order of its keys.
	output  jsontext.Value
	err     error // that keeps it from being read
	claimed bool
}

func listCalls(folder *store.Folder, scope string) []fixtures.ID {
	return fixtures.IDs(folder.Documents(scope))
}

func readCall(folder *store.Folder, scope string, id fixtures.ID) *recordedCall {
	r := &recordedCall{id: id, folder: folder, scope: scope, path: folder.Path(path.Join(folder.ScopeDir(scope), id.File()))}
	text, err := files.ReadText(r.path)
	if err == nil {
		err = r.parse(text)
	}
	if err != nil {
		r.err = &store.DamagedError{Path: r.path, Err: err}
	}
	return r
}

func (r *recordedCall) parse(text []byte) error {
	parsed, err := fixtures.Parse(text)
	if err != nil {
		return err
	}
	written := struct {
		Output jsontext.Value `json:"output"`
	}{jsontext.Value("null")}
	err = jsonval.Decode(text, &written)
	r.Fixture, r.output = *parsed, written.Output
	return err
}

// isOurs reports whether a file is surely a call's, and not one of the user's that is named like it.
func (r *recordedCall) isOurs() bool { return r.Order > 0 }

// asWritten returns the fixture, with its output's keys in their order.
func (r *recordedCall) asWritten() fixtures.Fixture {
	f := r.Fixture
	f.Output = r.output
	return f
}

// isSameAs reports whether the file has the same input and outcome as new content for it.
func (r *recordedCall) isSameAs(content []byte) bool {
	essence := func(r *recordedCall) []byte {
		return scrub.BareBytes(jsonval.Compact([]any{r.Input, r.output, r.Error, r.Within, r.Lane, r.Command}))
	}
	var now recordedCall
	return r.err == nil && now.parse(content) == nil && bytes.Equal(essence(r), essence(&now))
}

// result returns what the call returned or raised. follow puts this run's ids into its JSON.
func (r *recordedCall) result(follow func([]byte) []byte) protocol.Result {
	if r.Error == nil {
		return protocol.Result{Output: follow(r.output)}
	}
	raised := &protocol.Error{Detail: follow(r.output)}
	_ = jsonval.Decode(follow(jsonval.Compact(r.Error.Message)), &raised.Message) // a string stays one
	return protocol.Result{Error: raised}
}

// abridged returns a step's arguments or output, or a digest of them if they are long. Many
// agents pass their whole conversation to each step, and its cassettes hold that once.
func abridged(value jsontext.Value, scrubber *scrub.Scrubber) jsontext.Value {
	const longest = 16 << 10
	if len(value) <= longest {
		return value
	}
	sum := sha256.Sum256(scrub.BareBytes(scrubber.Bytes(value)))
	return jsonval.Compact(fmt.Sprintf("(too long to keep, digest %x)", sum[:4]))
}
