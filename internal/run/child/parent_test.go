//go:build unix

package child_test

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retake/retake/internal/run/child"
)

func TestAnOrphanIsLeftToFinish(t *testing.T) {
	if os.Getenv("ORPHAN") != "" {
		orphan(t)
		return
	}
	cmd := exec.Command("sh", "-c", `ORPHAN=1 "$0" -test.run='^`+t.Name()+`$'; true`, os.Args[0])
	if said, _ := cmd.Output(); !strings.Contains(string(said), "saved") { // the shell is killed
		t.Errorf("the orphan said %q", said)
	}
}

// orphan kills its parent, and gets SIGTERM once more after it has stopped listening.
func orphan(t *testing.T) {
	t.Helper()
	defer child.EndWithParent()()
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM)
	if err := syscall.Kill(os.Getppid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-asked
	signal.Stop(asked)
	if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	time.Sleep(50 * time.Millisecond) // it is saving
	fmt.Println("saved")
}
