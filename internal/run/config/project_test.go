package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/testkit"
)

func TestSecretsInDotenvFilesAsPeopleSaveThem(t *testing.T) {
	const secret = "Summer$2030-abc"
	utf16 := "\xff\xfe" + strings.Join(strings.Split("DB_PASSWORD="+secret+"\r\n", ""), "\x00") + "\x00"
	for name, c := range map[string][2]string{
		"plain":           {".env", "DB_PASSWORD=§"},
		"Windows":         {".env.local", "\ufeffDB_PASSWORD=§\r\nA=1\r\n"},
		"PowerShell":      {".env", utf16},
		"old line ends":   {".env", "A=1\rDB_PASSWORD=§\rB=2"},
		"exported":        {".envrc", "use flake\nexport DB_PASSWORD='§'\n"},
		"spaces":          {".env.test", "  DB_PASSWORD = \"§\"  # for staging\n"},
		"backticks":       {".env", "DB_PASSWORD=`§`\n"},
		"a close comment": {".env", "DB_PASSWORD=§#staging\n"},
		"a colon":         {".env", "DB_PASSWORD: §\n"},
		"set twice":       {".env", "DB_PASSWORD=§\nDB_PASSWORD=other-2030\n"},
		"an open quote":   {".env", "NOTE=\"oops\nDB_PASSWORD=§\nB=\"x\"\n"},
		"in a sub-folder": {"backend/.env.test", "DB_PASSWORD=§"},
		"in a workspace":  {"apps/web/.env.local", "DB_PASSWORD=§"},
		"named *.env":     {"test.env", "DB_PASSWORD=§"},
		"among settings":  {"config/dev.env", "DB_PASSWORD=§"},
		"put together":    {".env", "START=Summer$2030\nDB_PASSWORD=${START}-${UNSET_END:-abc}"},
		"in a URL":        {".env", "DATABASE_URL=postgres://app:§@db/app"},
		"in lower case":   {".env", "db.password=§"},
		"a dashed name":   {".env", "db-password=§"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			testkit.Check(t, os.MkdirAll(filepath.Dir(c[0]), 0o700))
			testkit.Check(t, os.WriteFile(c[0], []byte(strings.Replace(c[1], "§", secret, 1)), 0o600))
			settings, err := config.Find(".")
			testkit.Check(t, err)
			policy, err := settings.Policy(nil)
			testkit.Check(t, err)
			if got := policy.Scrubber().Text(secret); !scrub.IsStandIn(got) {
				t.Errorf("the secret becomes %s", got)
			}
		})
	}
}
