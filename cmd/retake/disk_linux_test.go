package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/testkit"
)

// smallDisk returns a folder on a small file system of its own. To mount one, it
// runs the test again in a private namespace; the outer run gets false.
func smallDisk(t *testing.T) (dir string, inside bool) {
	t.Helper()
	if os.Getenv("IN_NAMESPACE") != "" {
		dir = t.TempDir()
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"); err != nil {
			t.Skipf("cannot mount a file system: %v", err)
		}
		t.Cleanup(func() { testkit.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
		return dir, true
	}
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), "IN_NAMESPACE=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch out, err := again.CombinedOutput(); {
	case again.ProcessState == nil:
		t.Skipf("cannot make a namespace: %v", err)
	case err != nil:
		t.Fatalf("%s", out)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	}
	return "", false
}

func (s *service) wantRefusal(t *testing.T, dir, cause string) {
	t.Helper()
	r := s.record(t, dir, "new")
	if code := r.finish(); code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	testkit.Holds(t, r.stderr.String(), "was not saved in "+dir, cause)
	if changes, _, err := staging.Accept(dir, true); err == nil {
		t.Errorf("accept published %v", changes)
	}
	if takes := s.replayed(t, dir); takes != all("old") {
		t.Errorf("the folder replays as %q", takes)
	}
}

func TestAFullDiskKeepsTheOldTake(t *testing.T) {
	disk, inside := smallDisk(t)
	if !inside {
		return
	}
	s, dir, filler := newService(t), filepath.Join(disk, "cassettes"), filepath.Join(disk, "filler")
	s.record(t, dir, "old").finish()
	for _, room := range []int64{0, requests / 2} { // for no file of the take, and for some
		_ = os.WriteFile(filler, make([]byte, 1<<20), 0o666) // as far as it goes
		info, err := os.Stat(filler)
		testkit.Check(t, err)
		testkit.Check(t, os.Truncate(filler, info.Size()-room*int64(os.Getpagesize())))
		s.wantRefusal(t, dir, "no space left")
	}
}

func TestAReadOnlyFolderKeepsTheOldTake(t *testing.T) {
	disk, inside := smallDisk(t)
	if !inside {
		return
	}
	s, dir := newService(t), filepath.Join(disk, "cassettes")
	s.record(t, dir, "old").finish()
	testkit.Check(t, syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	s.wantRefusal(t, dir, "read-only")
}
