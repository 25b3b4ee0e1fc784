//go:build unix

package config_test

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/testkit"
)

// dotenvPipe makes .env a named pipe in a new working folder, and returns that folder's settings.
func dotenvPipe(t *testing.T) *config.Config {
	t.Helper()
	t.Chdir(t.TempDir())
	testkit.Check(t, syscall.Mkfifo(".env", 0o600))
	settings, err := config.Find(".")
	testkit.Check(t, err)
	return settings
}

func TestADotenvPipeThatNobodyWritesToIsEmpty(t *testing.T) {
	if pairs := dotenvPipe(t).Dotenv(); len(pairs) > 0 {
		t.Errorf("got %q", pairs)
	}
}

func TestADotenvPipeIsReadOnce(t *testing.T) {
	settings := dotenvPipe(t)
	// A pipe keeps what was written for as long as anybody has it open.
	keeper, err := os.OpenFile(".env", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	testkit.Check(t, err)
	defer keeper.Close()
	testkit.Check(t, os.WriteFile(".env", []byte("DB_PASSWORD=Summer2030#staging\n"), 0o600))
	if pairs := settings.Dotenv(); !slices.Equal(pairs, []string{"DB_PASSWORD=Summer2030", "DB_PASSWORD=Summer2030#staging"}) {
		t.Errorf("got %q", pairs)
	}
}
