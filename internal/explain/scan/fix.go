package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/storage/history"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
)

// Fix rewrites and renames the files that have secrets, as recording them today would, and
// returns how many. It also fixes the copies that their folders keep for `accept` and
// `undo`, and the ledgers of past runs. It leaves another tool's recording, which `retake import`
// converts, and any file of the user's own, which may be the only place of its secret.
func Fix(findings []Finding, policy *match.Policy) (fixed int, err error) {
	var withSecrets []string
	roots := map[string]bool{}
	for _, f := range findings {
		if path := filepath.Clean(f.File); f.Kind == Secret {
			withSecrets = append(withSecrets, path)
			roots[store.RootOf(path)] = true
		}
	}
	withSecrets = slices.Compact(withSecrets)
	for root := range roots {
		for _, folder := range []string{root, filepath.Join(root, "..")} { // a workflow's cassettes are staged with its fixtures
			for _, dir := range staging.Copies(folder) {
				err = errors.Join(err, borrowPieces(dir, folder), fixCopies(dir, policy))
			}
		}
		n, fixErr := fixCassettes(root, withSecrets, policy)
		fixed += n
		err = errors.Join(err, fixErr)
	}
	for _, path := range slices.DeleteFunc(withSecrets, isForeign) {
		changed, fixErr := fixDocument(path, policy)
		err = errors.Join(err, fixErr)
		if changed {
			fixed++
		}
	}
	return fixed, errors.Join(err, fixCopies(history.Dir, policy))
}

// isForeign reports whether a file is no fixture, golden, ledger, manifest or log of a hunt.
func isForeign(path string) bool {
	data, _ := files.ReadText(path) // then its name must tell
	name := strings.ToLower(filepath.Base(path))
	return !fixtureName().MatchString(name) && !isDocument(name, data)
}

// borrowPieces gives the cassettes in dir the shared pieces that they have in common with
// those in folder. Without them they cannot be read, and the folder's are about to change.
func borrowPieces(dir, folder string) (err error) {
	var borrow func(scope, name string)
	borrow = func(scope, name string) {
		content, _ := os.ReadFile(filepath.Join(dir, scope, name)) // what cannot be read names no piece
		for _, piece := range staging.SharedNames(content) {
			own := filepath.Join(dir, scope, piece)
			if _, statErr := os.Stat(own); statErr == nil {
				continue
			}
			if data, readErr := os.ReadFile(filepath.Join(folder, scope, piece)); readErr == nil {
				err = errors.Join(err, files.Write(own, data))
				borrow(scope, piece)
			}
		}
	}
	walkErr := files.Walk(dir, nil, func(rel string) {
		scope, name := filepath.Dir(rel), filepath.Base(rel)
		if filepath.Base(scope) == staging.SharedDir {
			scope, name = filepath.Dir(scope), filepath.Join(staging.SharedDir, name)
		}
		borrow(scope, name)
	})
	return errors.Join(err, walkErr)
}

// fixCopies fixes whatever lies in one of retake's own folders, which scan does not report on.
func fixCopies(dir string, policy *match.Policy) (err error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	walkErr := files.Walk(dir, nil, func(rel string) {
		_, fixErr := fixDocument(filepath.Join(dir, rel), policy)
		err = errors.Join(err, fixErr)
	})
	for _, root := range []string{dir, filepath.Join(dir, fixtures.CassettesDir)} {
		_, fixErr := fixCassettes(root, nil, policy)
		err = errors.Join(err, fixErr)
	}
	return errors.Join(err, walkErr)
}

// fixDocument fixes a JSON file other than a shared piece, and leaves any other file.
func fixDocument(path string, policy *match.Policy) (changed bool, err error) {
	dir, name := filepath.Split(path)
	if !strings.EqualFold(filepath.Ext(name), ".json") || filepath.Base(dir) == staging.SharedDir {
		return false, nil
	}
	data, err := files.ReadText(path)
	if err != nil {
		return false, err
	}
	clean := policy.Scrubber().Bytes(data)
	cleanPath := filepath.Join(dir, policy.Scrubber().FileName(name))
	if cleanPath == path {
		if bytes.Equal(clean, data) {
			return false, nil
		}
		return true, files.Write(path, clean)
	}
	if _, err := os.Lstat(cleanPath); err == nil {
		return false, fmt.Errorf("two files would be named %s; rename or delete one", cleanPath)
	}
	if err := files.Write(cleanPath, clean); err != nil {
		return false, err
	}
	return true, os.Remove(path)
}

// fixCassettes fixes every cassette in a folder, and returns how many it changed.
func fixCassettes(dir string, withSecrets []string, policy *match.Policy) (int, error) {
	folder, err := store.OpenFolder(dir, policy)
	if err != nil {
		return 0, err
	}
	scopes, err := folder.Scopes()
	var all []string
	for _, scope := range scopes {
		names, listErr := folder.Files(scope)
		all = append(all, names...)
		err = errors.Join(err, listErr)
	}
	fixed, fixErr := folder.Fix(all, withSecrets...)
	return len(fixed), errors.Join(err, fixErr)
}
