package store

import "bytes"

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
	saved   bool
	written []byte // the file's content, if this take has put it in place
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

// Staged returns the number of changes that wait for the take to be published.
func (t *Take) Staged() int { return t.files.Staged() }

func (t *Take) saveDocument(d *document) error {
	content := t.folder.policy.Scrubber().Bytes(d.Content)
	if d.saved && bytes.Equal(content, d.Content) {
		return nil
	}
	d.Content, d.saved = content, true
	if !d.Replaces {
		if swapped, err := t.files.Swap(d.Name, d.written, content); swapped || err != nil {
			d.written = content
			return err
		}
	}
	if d.Same(content) {
		return t.files.Unstage(d.Name)
	}
	return t.files.Stage(d.Name, content)
}

// Unstage withdraws what waits to be published under a name.
func (t *Take) Unstage(name string) error { return t.files.Unstage(name) }
