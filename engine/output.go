package engine

import (
	"bytes"
	"strings"

	"github.com/retake/retake/internal/leaf/plain"
)

// cappedOutput holds a program's output, and stops the program when that is too much.
type cappedOutput struct {
	bytes      []byte
	overflowed bool
	stop       func()
}

func (c *cappedOutput) Write(p []byte) (int, error) {
	c.overflowed = c.overflowed || len(c.bytes)+len(p) > MaxOutput
	if c.overflowed {
		c.stop()
	} else {
		c.bytes = append(c.bytes, p...)
	}
	return len(p), nil
}

// A stderrLog turns a program's stderr into events, a line each.
type stderrLog struct {
	step    *step
	partial []byte // the line that has not ended yet
	lines   int
	// last is the last line that looks like an error or, with none, the last of all.
	last    string
	isError bool
}

// Limits on what one run of a program adds to the timeline.
const (
	maxLogLines  = 1000
	maxLogLength = 2000
)

func (l *stderrLog) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if len(l.partial) < 64*maxLogLength {
			l.partial = append(l.partial, line...)
		}
		if bytes.HasSuffix(line, []byte("\n")) {
			l.flush()
		}
	}
	return len(p), nil
}

// flush ends the line.
func (l *stderrLog) flush() {
	// Scrubbing comes before cutting, which could leave half of a key.
	line := plain.Cut(l.step.run.session.Scrubber().Text(strings.TrimRight(string(l.partial), " \r\n")), maxLogLength)
	l.partial = l.partial[:0]
	if line == "" {
		return
	}
	// A stack trace often follows the line that matters.
	if isError := strings.Contains(line, "Error: ") || strings.HasPrefix(line, "panic: "); isError || !l.isError {
		l.last, l.isError = strings.TrimSpace(line), isError
	}
	l.lines++
	switch {
	case l.lines <= maxLogLines:
		l.step.note("log", line)
	case l.lines == maxLogLines+1:
		l.step.note("log", "(the rest of stderr is left out)")
	}
}
