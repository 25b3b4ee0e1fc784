package store

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

const manifestFile = "retake.json"

// A Manifest is what a folder remembers about the program that it recorded, so that
// replay needs no flags. Anyone who can edit the folder can edit it.
type Manifest struct {
	Version int `json:"version"`
	// Routes holds the URL that each routed variable stood for.
	Routes map[string]string `json:"routes,omitempty"`
	// Variables names the credentials that the program used.
	Variables []string `json:"variables,omitempty"`
}

// Manifest returns the folder's manifest. Its version is 0 if the folder has none.
func (f *Folder) Manifest() (manifest Manifest, err error) {
	data, err := files.ReadText(f.Path(manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return manifest, nil
	}
	if err == nil {
		err = jsonval.Decode(data, &manifest)
	}
	if err != nil {
		return Manifest{}, &DamagedError{f.Path(manifestFile), err}
	}
	return manifest, nil
}

// InFolder reports whether replay would read the file at path as a cassette,
// because it lies in a folder with a manifest or in one of that folder's scopes.
func InFolder(path string) bool {
	hasManifest := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, manifestFile))
		return err == nil
	}
	dir := filepath.Dir(path)
	return isCassette(filepath.Base(path)) && (hasManifest(dir) || hasManifest(filepath.Join(dir, "..")))
}

// Remember adds routes and variables to the folder's manifest, with the take's next
// exchange. A route that the folder has already changes only on publishing.
func (t *Take) Remember(routes map[string]string, variables ...string) {
	t.manifestMu.Lock()
	defer t.manifestMu.Unlock()
	for name, address := range routes {
		t.manifest.Routes[name] = t.folder.policy.Scrubber().URL(address)
	}
	for _, name := range variables {
		if !slices.Contains(t.manifest.Variables, name) {
			t.manifest.Variables = append(t.manifest.Variables, name)
		}
	}
}

// rememberKeys saves the names of the credentials that replaying r will need.
func (t *Take) rememberKeys(r exchange.Request) error {
	if u, err := url.Parse(r.URL); err == nil {
		p, _ := provider.AtHost(u.Hostname())
		t.Remember(nil, append(t.folder.policy.Scrubber().Variables(), p.Keys...)...)
	}
	return t.saveManifest(false)
}

// saveManifest adds what the folder's manifest lacks. At the end of the take it also
// stages the routes that have changed.
func (t *Take) saveManifest(final bool) error {
	t.manifestMu.Lock()
	defer t.manifestMu.Unlock()
	size := 1 + len(t.manifest.Routes) + len(t.manifest.Variables)
	if size == t.manifestSaved && !final {
		return nil
	}
	name := t.folder.name(manifestFile)
	for { // until no other recorder has written in between
		old, err := os.ReadFile(t.folder.Path(manifestFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		stored, _ := t.folder.Manifest() // a damaged one is written afresh
		merged := Manifest{Version: 1, Routes: maps.Clone(t.manifest.Routes), Variables: slices.Concat(stored.Variables, t.manifest.Variables)}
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
		t.manifestSaved = size
		standing := maps.Clone(merged.Routes)
		if maps.Copy(merged.Routes, t.manifest.Routes); final && !maps.Equal(standing, merged.Routes) {
			return t.files.Stage(name, jsonval.Indent(merged))
		}
		return nil
	}
}
