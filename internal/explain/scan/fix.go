package scan

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
)

// Fix rewrites the files that have secrets, as recording them today would, and returns how
// many. It leaves a file of another tool, which `retake import` converts.
func Fix(findings []Finding, policy *match.Policy) (fixed int, err error) {
	folders := map[string]bool{}
	done := map[string]bool{}
	for _, f := range findings {
		if f.Kind != Secret || done[f.File] {
			continue
		}
		done[f.File] = true
		if strings.HasSuffix(f.File, ".json") && filepath.Base(filepath.Dir(f.File)) != staging.SharedDir {
			changed, fixErr := fixDocument(f.File, policy)
			err = errors.Join(err, fixErr)
			if changed {
				fixed++
			}
			continue
		}
		folders[store.RootOf(f.File)] = true
	}
	for root := range folders {
		for _, dir := range append(staging.Copies(root), root) {
			n, fixErr := fixFolder(dir, policy)
			err = errors.Join(err, fixErr)
			if dir == root {
				fixed += n
			}
		}
	}
	return fixed, err
}

func fixDocument(path string, policy *match.Policy) (changed bool, err error) {
	data, err := files.ReadText(path)
	clean := policy.Scrubber().Bytes(data)
	if err != nil || bytes.Equal(clean, data) {
		return false, err
	}
	return true, files.Write(path, clean)
}

func fixFolder(dir string, policy *match.Policy) (int, error) {
	folder, err := store.OpenFolder(dir, policy)
	if err != nil {
		return 0, err
	}
	scopes, err := folder.Scopes()
	var all []string
	for _, scope := range scopes {
		files, filesErr := folder.Files(scope)
		all, err = append(all, files...), errors.Join(err, filesErr)
	}
	fixed, fixErr := folder.Fix(all)
	return len(fixed), errors.Join(err, fixErr)
}
