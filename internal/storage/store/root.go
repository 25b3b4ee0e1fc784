package store

import (
	"os"
	"path/filepath"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/staging"
)

// InFolder reports whether replay would read the file at path as a cassette,
// because it lies in a folder with a manifest or in one of that folder's scopes.
func InFolder(path string) bool {
	return isCassette(filepath.Base(path)) && hasManifest(RootOf(path))
}

// RootOf returns the cassette folder that a cassette or a shared piece lies in. If no folder
// around it has a manifest, that is the cassette's own.
func RootOf(path string) string {
	own := filepath.Dir(path)
	if filepath.Base(own) == staging.SharedDir {
		own = filepath.Dir(own)
	}
	scope := own
	for !hasManifest(scope) && exchange.IsCall(filepath.Base(scope)) { // steps lie inside their scope, at any depth
		scope = filepath.Dir(scope)
	}
	for _, root := range []string{scope, filepath.Join(scope, "..")} {
		if hasManifest(root) {
			return root
		}
	}
	return own
}

func hasManifest(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, manifestFile))
	return err == nil
}
