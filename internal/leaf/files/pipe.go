package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// ReadTextUnasked is like [ReadText], for a file that the user has not named, such as .env.
// A password manager may have put a named pipe there. That is read if something writes to
// it, and is otherwise empty, where ReadText would wait for ever.
func ReadTextUnasked(path string) ([]byte, error) {
	const patience = time.Second // for a writer that has just served another reader
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return ReadText(path)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readText(&pipeReader{file: f, giveUp: time.Now().Add(patience)}, path)
}

// A pipeReader reads a named pipe that was opened without waiting for a writer. Until one
// comes, the pipe seems to be at its end. One that has come is given all the time it takes,
// since it may be asking the user for a password.
type pipeReader struct {
	file    *os.File
	giveUp  time.Time
	hasRead bool
}

func (r *pipeReader) Read(p []byte) (int, error) {
	const pause = 10 * time.Millisecond
	for {
		n, err := r.file.Read(p)
		r.hasRead = r.hasRead || n > 0
		awaitsWriter := errors.Is(err, io.EOF) && !r.hasRead && time.Now().Before(r.giveUp)
		awaitsData := errors.Is(err, syscall.EAGAIN) // on macOS, where Go does not wait for a pipe
		if !awaitsWriter && !awaitsData {
			return n, err
		}
		time.Sleep(pause)
	}
}
