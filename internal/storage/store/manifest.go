package store

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/lists"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

const (
	manifestFile    = "retake.json"
	manifestVersion = 2
)

// A Manifest is what a folder remembers about the program that it recorded, so that
// replay needs no flags. Anyone who can edit the folder can edit it.
type Manifest struct {
	Version int `json:"version"`
	// Routes holds the URL that each routed variable stood for.
	Routes map[string]string `json:"routes,omitempty"`
	// Direct holds the local address at which a client reached a route's server without
	// its variable, so that replay can serve that client too.
	Direct map[string]string `json:"direct,omitempty"`
	// Variables names the credentials that the program used.
	Variables []string `json:"variables,omitempty"`
	// Quoted names the credentials whose values only stood in its traffic.
	Quoted []string `json:"quoted,omitempty"`
	// Region is the AWS region that it signed its requests for.
	Region string `json:"aws_region,omitempty"`
}

// Manifest returns the folder's manifest. Its version is 0 if the folder has none.
func (f *Folder) Manifest() (manifest Manifest, err error) {
	data, err := files.ReadText(f.Path(manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return manifest, nil
	}
	if err == nil {
		err = decodeManifest(data, &manifest)
	}
	if err != nil {
		return Manifest{}, &DamagedError{f.Path(manifestFile), cmp.Or(conflictIn(data), err)}
	}
	return manifest, nil
}

// Remember adds routes and variables to the folder's manifest, with the take's next
// exchange. A route that the folder has already changes only on publishing.
func (t *Take) Remember(routes map[string]string, variables ...string) {
	t.manifestMu.Lock()
	defer t.manifestMu.Unlock()
	maps.Copy(t.manifest.Routes, routes)
	for _, name := range variables {
		if !slices.Contains(t.manifest.Variables, name) {
			t.manifest.Variables = append(t.manifest.Variables, name)
		}
	}
}

// RememberDirect adds to the folder's manifest that a route's server was reached at an address.
func (t *Take) RememberDirect(variable, address string) {
	t.manifestMu.Lock()
	defer t.manifestMu.Unlock()
	t.manifest.Direct = environ.Env(t.manifest.Direct).With(environ.Env{variable: address})
}

// rememberAll adds the manifests of other folders to this one's.
func (t *Take) rememberAll(manifests []Manifest) {
	for _, other := range manifests {
		t.manifest = t.merge(t.manifest, other)
	}
	if len(manifests) > 0 {
		t.fail(t.saveManifest(false))
	}
}

// rememberKeys saves the names of the credentials that replaying r, as it was sent, will need.
func (t *Take) rememberKeys(r exchange.Request) error {
	sent, quoted := t.folder.policy.Scrubber().Variables()
	u, err := url.Parse(r.URL)
	if err != nil {
		u = &url.URL{}
	}
	p, _ := provider.AtHost(u.Hostname())
	// An AWS signature is made for "KEY/DATE/REGION/SERVICE/aws4_request".
	signed := strings.Split(r.Header.Get("Authorization")+u.Query().Get("X-Amz-Credential"), "/")
	isAWS := len(signed) >= 5 && strings.HasPrefix(signed[4], "aws4_request")
	if isAWS {
		p, _ = provider.Named("bedrock")
	}
	t.Remember(nil, append(sent, p.Keys...)...)
	t.manifestMu.Lock()
	t.manifest.Quoted = quoted
	if isAWS && (t.manifest.Region == "" || t.manifest.Region == "us-east-1") { // global services sign for that one
		t.manifest.Region = signed[2]
	}
	t.manifestMu.Unlock()
	return t.saveManifest(false)
}

// saveManifest adds what the folder's manifest lacks. At the end of the take it also
// stages the routes that have changed.
func (t *Take) saveManifest(final bool) error {
	t.manifestMu.Lock()
	defer t.manifestMu.Unlock()
	own := string(jsonval.Compact(t.manifest))
	if own == t.manifestSaved && !final {
		return nil
	}
	if t.manifestSaved == "" && t.folder.isNew() {
		if err := t.addAttributes(); err != nil {
			return err
		}
	}
	name := t.folder.name(manifestFile)
	for { // until no other recorder has written in between
		old, err := os.ReadFile(t.folder.Path(manifestFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		stored, _ := t.folder.Manifest() // a damaged one is written afresh
		merged := t.merge(stored, t.manifest)
		if !bytes.Equal(jsonval.Compact(merged), jsonval.Compact(stored)) {
			if swapped, err := t.files.Swap(name, old, merged.encode()); err != nil {
				return err
			} else if !swapped {
				continue
			}
		}
		t.manifestSaved = own
		if newest := t.merge(t.manifest, stored); final && (!maps.Equal(newest.Routes, merged.Routes) || newest.Region != merged.Region) {
			return t.files.Stage(name, newest.encode())
		}
		return nil
	}
}

// merge joins two manifests, without their secrets. Where they differ, the first stands.
func (t *Take) merge(first, second Manifest) Manifest {
	merged := Manifest{Version: manifestVersion, Routes: map[string]string{}, Variables: lists.Union(first.Variables, second.Variables...), Region: cmp.Or(first.Region, second.Region)}
	merged.Direct = environ.Env(first.Direct).With(second.Direct) // a server that has moved is where it was last seen
	merged.Quoted = slices.DeleteFunc(lists.Union(first.Quoted, second.Quoted...), func(name string) bool { return slices.Contains(merged.Variables, name) })
	slices.Sort(merged.Variables)
	slices.Sort(merged.Quoted)
	for _, routes := range []map[string]string{second.Routes, first.Routes} {
		for name, address := range routes {
			merged.Routes[name] = t.folder.policy.Scrubber().URL(address)
		}
	}
	return merged
}

// rescrubManifest saves the manifest again if the take has, as a route may hold a secret
// that was learnt since.
func (t *Take) rescrubManifest() error {
	t.manifestMu.Lock()
	saved := t.manifestSaved != ""
	if saved {
		t.manifestSaved = "outdated"
	}
	t.manifestMu.Unlock()
	if !saved {
		return nil
	}
	return t.saveManifest(false)
}

// isNew reports whether the folder holds nothing but hidden files. Any other may be the
// user's too, and retake must not tell git how to treat their files.
func (f *Folder) isNew() bool {
	if hasManifest(f.Path("")) {
		return false
	}
	entries, _ := os.ReadDir(f.Path("")) // one that is absent is new
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] != '.' })
}

// attributes keeps git from changing the line ends of recordings, and has pull requests
// show them folded. Where two branches changed the manifest, git keeps the lines of both.
const attributes = "*.yaml -text linguist-generated\n*.json -text linguist-generated\n/retake.json merge=union\n"

func (t *Take) addAttributes() error {
	_, err := t.files.Swap(t.folder.name(".gitattributes"), nil, []byte(attributes))
	return err
}
