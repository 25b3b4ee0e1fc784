package convert

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/pretty"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/store"
)

// An Archive is the exchanges in every scope of a folder, ready to be written as one
// scrubbed file. It reads each again as it writes it.
type Archive struct {
	folder *store.Folder
	items  []archived
}

type archived struct {
	ref   store.Ref
	at    time.Time
	scope string
}

// NewArchive reads a folder, and learns the secrets that another tool may have left in it.
func NewArchive(folder *store.Folder) (*Archive, error) {
	scopes, err := folder.Scopes()
	if err != nil {
		return nil, err
	}
	reader := folder.Reader()
	return store.UntilClean(folder.Policy(), func() (*Archive, error) {
		a := &Archive{folder: folder}
		for _, scope := range scopes {
			if err := a.add(reader, scope); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(a.items, func(a, b archived) int { return a.at.Compare(b.at) })
		return a, nil
	})
}

func (a *Archive) add(reader *store.Reader, scope string) error {
	files, err := a.folder.Files(scope)
	if err != nil {
		return err
	}
	items, err := store.Map(reader, files, func(entry store.Entry, ref store.Ref) archived {
		// A name that has lost a secret would lead to another folder.
		name := cmp.Or(entry.Scope, scope)
		if a.folder.ScopeDir(name) != a.folder.ScopeDir(scope) {
			name = scope
		}
		return archived{ref, entry.At, name}
	})
	a.items = append(a.items, items...)
	return err
}

// Len counts the exchanges.
func (a *Archive) Len() int { return len(a.items) }

func (item archived) read() (store.Imported, error) {
	e, err := item.ref.Read()
	// The store lays JSON out for reading. Other tools compare bytes, and most clients send it compact.
	if body := e.Request.Body; jsonval.IsDocument(body) && jsonval.Valid(body) {
		e.Request.Body = pretty.Ugly(body)
	}
	return store.Imported{Exchange: e, Scope: item.scope}, err
}
