package cassettes

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/retake/retake/internal/jsonval"
	"github.com/retake/retake/internal/provider"
	"github.com/retake/retake/internal/textfile"
)

const memoFile = "retake.json"

// A Memo is what a folder remembers about the program that it recorded, so that
// replay needs no flags. Anyone who can edit the folder can edit it.
type Memo struct {
	Version int `json:"version"`
	// Routes holds the URL that each routed variable stood for.
	Routes map[string]string `json:"routes,omitempty"`
	// Variables names the credentials that the program used.
	Variables []string `json:"variables,omitempty"`
}

// Memo returns the folder's memo. Its version is 0 if the folder has none.
func (f *Folder) Memo() (memo Memo, err error) {
	data, err := textfile.Read(f.Path(memoFile))
	if errors.Is(err, fs.ErrNotExist) {
		return memo, nil
	}
	if err == nil {
		err = jsonval.Decode(data, &memo)
	}
	if err != nil {
		return Memo{}, &DamagedError{f.Path(memoFile), err}
	}
	return memo, nil
}

// InFolder reports whether replay would read the file at path as a cassette,
// because it lies in a folder with a memo or in one of that folder's scopes.
func InFolder(path string) bool {
	hasMemo := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, memoFile))
		return err == nil
	}
	dir := filepath.Dir(path)
	return isCassette(filepath.Base(path)) && (hasMemo(dir) || hasMemo(filepath.Join(dir, "..")))
}

// Remember adds routes and variables to the folder's memo, with the take's next
// exchange. A route that the folder has already changes only on publishing.
func (t *Take) Remember(routes map[string]string, variables ...string) {
	t.memoMu.Lock()
	defer t.memoMu.Unlock()
	for name, address := range routes {
		t.memo.Routes[name] = t.folder.policy.scrubber.URL(address)
	}
	for _, name := range variables {
		if !slices.Contains(t.memo.Variables, name) {
			t.memo.Variables = append(t.memo.Variables, name)
		}
	}
}

// rememberKeys saves the names of the credentials that replaying r will need.
func (t *Take) rememberKeys(r Request) error {
	if u, err := url.Parse(r.URL); err == nil {
		p, _ := provider.AtHost(u.Hostname())
		t.Remember(nil, append(t.folder.policy.scrubber.Variables(), p.Keys...)...)
	}
	return t.saveMemo(false)
}

// saveMemo adds what the folder's memo lacks. At the end of the take it also
// stages the routes that have changed.
func (t *Take) saveMemo(final bool) error {
	t.memoMu.Lock()
	defer t.memoMu.Unlock()
	size := 1 + len(t.memo.Routes) + len(t.memo.Variables)
	if size == t.memoSaved && !final {
		return nil
	}
	name := t.folder.name(memoFile)
	for { // until no other recorder has written in between
		old, err := os.ReadFile(t.folder.Path(memoFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		stored, _ := t.folder.Memo() // a damaged one is written afresh
		merged := Memo{Version: 1, Routes: maps.Clone(t.memo.Routes), Variables: slices.Concat(stored.Variables, t.memo.Variables)}
		maps.Copy(merged.Routes, stored.Routes)
		slices.Sort(merged.Variables)
		merged.Variables = slices.Compact(merged.Variables)
		if stored.Version == 0 || len(merged.Routes) > len(stored.Routes) || len(merged.Variables) > len(stored.Variables) {
			if swapped, err := t.files.Swap(name, old, jsonval.Indent(merged)); err != nil {
				return err
			} else if !swapped {
				continue
			}
		}
		t.memoSaved = size
		standing := maps.Clone(merged.Routes)
		if maps.Copy(merged.Routes, t.memo.Routes); final && !maps.Equal(standing, merged.Routes) {
			return t.files.Stage(name, jsonval.Indent(merged))
		}
		return nil
	}
}
