package lineage

import (
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// notesDir is the user's own. The MCP SDKs keep TEMP when they filter an environment.
func notesDir() string { return os.TempDir() }

func isOwn(fs.FileInfo) bool { return true }

// parentOf returns 0 for a process that has none, or has ended.
func parentOf(pid int) int {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return 0
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // it has only been read
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		if int(entry.ProcessID) == pid {
			return int(entry.ParentProcessID)
		}
	}
	return 0
}

// environmentOf returns nothing, since Windows shows no other process's. A run announces itself there.
func environmentOf(int) []string { return nil }
