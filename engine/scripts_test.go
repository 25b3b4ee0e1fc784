package engine

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
)

func TestScriptsOfFollowsImports(t *testing.T) {
	dir, project := t.TempDir(), fstest.MapFS{}
	for name, text := range map[string]string{
		"app/main.py": "import os, util\nfrom app.db import query\nfrom . import mail as m\n", "app/util.py": "from ..shared import x\n",
		"app/db/__init__.py": "import app.main\n", "app/mail.py": "", "shared.py": "", "app/unused.py": "",
		"tool.ts": "import { a } from './lib/a.js'\nconst b = require(\"./b\")\nimport 'left-pad'\n", "lib/a.ts": "", "b/index.js": "",
	} {
		project[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, project); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string][]string{
		"python -m app.main": {"app/db/__init__.py", "app/mail.py", "app/main.py", "app/util.py", "shared.py"},
		"npx tsx tool.ts":    {"b/index.js", "lib/a.ts", "tool.ts"},
	} {
		for i, name := range want {
			want[i] = filepath.Join(dir, name)
		}
		if got := slices.Sorted(maps.Keys(scriptsOf([]string{command}, dir))); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}

func TestVariablesIn(t *testing.T) {
	got := variablesIn(`$A1 ${B_2:-x} process.env.CC os.environ["DD"] os.environ.get('EE') os.Getenv("FF") $HOME $RETAKE_STEP $lower $USER_ID`)
	if want := []string{"A1", "B_2", "CC", "DD", "EE", "FF", "USER_ID"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
