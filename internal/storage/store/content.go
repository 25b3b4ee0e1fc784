package store

import (
	"bytes"
	"io"
	"os"
	"sync"
	"syscall"
)

// buffers holds the *bytes.Buffer values that files are read into.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// withContent calls use with a file and all that it holds, which is valid only during the call.
func withContent(path string, use func(file *os.File, content []byte)) error {
	// O_NONBLOCK means nothing to a file on disk, and saves four system calls.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	if err := readInto(buf, file); err != nil {
		return err
	}
	use(file, buf.Bytes())
	return nil
}

// readInto reads all of a file. It asks for the size only of a long one, to make room at once.
func readInto(buf *bytes.Buffer, file *os.File) error {
	const long = 1 << 20
	if n, err := buf.ReadFrom(io.LimitReader(file, long)); err != nil || n < long {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	buf.Grow(int(max(info.Size()-long, 0)) + bytes.MinRead)
	_, err = buf.ReadFrom(file)
	return err
}
