package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/retake/retake/internal/storage/store"
)

func TestTheFolderOfACassetteIsFoundFromAnyScopeOrStep(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "retake.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.yaml", "test/a.yaml", "draft.1/a.yaml", "test/draft.1/a.yaml", "test/draft.1/lookup.2/a.yaml"} {
		if path := filepath.Join(root, name); store.RootOf(path) != root || !store.InFolder(path) {
			t.Errorf("%s is taken to lie in %s", name, store.RootOf(path))
		}
	}
	if store.InFolder(filepath.Join(root, "docs", "api", "a.yaml")) {
		t.Error("a file in no scope is taken for a cassette")
	}
}
