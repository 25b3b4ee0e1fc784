package store

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
)

// A Document is a file other than a cassette, such as a fixture. It is scrubbed,
// staged and published along with a take's cassettes.
type Document struct {
	// Name is its slash-separated path from the top of the folder.
	Name    string
	Content []byte
	// Replaces says that it belongs to something that the folder has already, and
	// must wait for the take to be published even if its own file is new.
	Replaces bool
	// Same reports whether the folder's file already says what the scrubbed content does.
	Same func(content []byte) bool
}

type document struct {
	Document
	saved bool
}

// Begin finds out whether the folder can be written, before anything is recorded.
func (t *Take) Begin() error { return t.files.Begin() }

// Put scrubs and saves a document.
func (t *Take) Put(doc Document) error {
	defer t.Sweep()
	t.gate.RLock()
	defer t.gate.RUnlock()
	d := &document{Document: doc}
	t.mu.Lock()
	t.documents[d.Name] = d
	t.mu.Unlock()
	return t.saveDocument(d)
}

// Remove deletes a document when the take is published.
func (t *Take) Remove(name string) error { return t.files.Stage(name, nil) }

// Changes reports whether publishing the take would change anything but the document except.
func (t *Take) Changes(except string) bool {
	t.gate.Lock()
	defer t.gate.Unlock()
	for _, s := range t.scopes {
		hasNewReplies := slices.ContainsFunc(s.groups(), func(g *group) bool { return g.change() != repeats })
		dropsFiles := s.replacesAll() && len(t.view.listing(s.dir).files) > len(s.drafts)+len(s.replayed)
		if hasNewReplies || dropsFiles {
			return true
		}
		for name := range s.fixtures {
			if t.files.Has(name) {
				return true
			}
		}
	}
	for name := range t.documents {
		if name != except && t.files.Has(name) {
			return true
		}
	}
	return false
}

func (t *Take) saveDocument(d *document) error {
	content := t.folder.policy.Scrubber().Bytes(d.Content)
	if d.saved && bytes.Equal(content, d.Content) {
		return nil
	}
	d.Content, d.saved = content, true
	if err := t.files.Stage(d.Name, content); err != nil || !d.Replaces && t.files.Place(d.Name) {
		return err
	}
	if err := t.scrubInFolder(d.Name); err != nil {
		return err
	}
	if d.Same(content) {
		return t.files.Unstage(d.Name)
	}
	return nil
}

// scrubInFolder removes the secrets from a document that the folder has, since it may be kept for undo.
func (t *Take) scrubInFolder(name string) (err error) {
	old, _ := os.ReadFile(filepath.Join(t.folder.root, name)) // one that is absent has none
	if clean := t.folder.policy.Scrubber().Bytes(old); !bytes.Equal(clean, old) {
		_, err = t.files.Swap(name, old, clean)
	}
	return err
}
