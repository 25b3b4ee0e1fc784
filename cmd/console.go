package cmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/fatih/color"
	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/scrub"
)

// A console holds the output rules. Results go to stdout, and all else to stderr.
// Whatever it prints is scrubbed and cannot control the terminal. Colour and
// progress appear only on a terminal.
type console struct {
	stdin    io.Reader
	out, err *stream
	log      zerolog.Logger
	scrubber atomic.Pointer[scrub.Scrubber]
	warned   sync.Map // of lines

	mu          sync.Mutex
	progressing bool // a progress line stands on stderr
	printedJSON bool
	outErr      error // the first from writing to stdout
}

type stream struct {
	io.Writer
	terminal, colour bool
}

func newConsole(env environ.Env, stdin io.Reader, stdout, stderr io.Writer) *console {
	open := func(w io.Writer) *stream {
		terminal := isTerminal(w) && env.Get("TERM") != "dumb"
		return &stream{w, terminal, terminal && env.Get("NO_COLOR") == ""}
	}
	c := &console{stdin: stdin, out: open(stdout), err: open(stderr)}
	c.scrubber.Store(scrub.New(scrub.Options{}, env.List()))
	c.setVerbose(false)
	return c
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (c *console) setVerbose(verbose bool) {
	level := zerolog.InfoLevel
	if verbose {
		level = zerolog.DebugLevel
	}
	c.log = zerolog.New(zerolog.ConsoleWriter{
		Out: logLines{c}, NoColor: true,
		PartsOrder: []string{zerolog.LevelFieldName, zerolog.MessageFieldName},
		FormatLevel: func(level any) string {
			if level == zerolog.LevelWarnValue {
				return "retake: warning:"
			}
			return "retake:"
		},
	}).Level(level)
}

// logLines passes the logger's lines through the console's rules. A warning is
// given once, however many requests earn it.
type logLines struct{ *console }

func (l logLines) Write(line []byte) (int, error) {
	look := plain.Faint
	if strings.HasPrefix(string(line), "retake: warning:") {
		if _, again := l.warned.LoadOrStore(string(line), true); again {
			return len(line), nil
		}
		look = plain.Warning
	}
	l.say(look, "%s", strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// print writes a line of the result.
func (c *console) print(look plain.Tone, format string, args ...any) {
	c.write(c.out, c.render(c.out, look, format, args...)+"\n")
}

// say writes a line that is no part of the result.
func (c *console) say(look plain.Tone, format string, args ...any) {
	c.write(c.err, c.render(c.err, look, format, args...)+"\n")
}

// printJSON writes the one document of a --json run.
func (c *console) printJSON(document any) {
	c.printedJSON = true
	// JSON leaves C1 and bidirectional controls as they are, and reads plain's escapes as its own.
	c.write(c.out, plain.Text(string(c.scrubber.Load().Bytes(jsonval.Indent(document)))))
}

// progress shows how far long work has got, until the next line replaces it.
func (c *console) progress(format string, args ...any) {
	if c.err.terminal {
		c.write(c.err, c.render(c.err, plain.Faint, "%s", plain.Line(fmt.Sprintf(format, args...), 76)))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.progressing = true
	}
}

func (c *console) render(to *stream, look plain.Tone, format string, args ...any) string {
	text := plain.Text(c.scrubber.Load().Text(fmt.Sprintf(format, args...)))
	if !to.colour || look == plain.Normal {
		return text
	}
	paint := color.New(color.Attribute(look))
	paint.EnableColor()
	return paint.Sprint(text)
}

func (c *console) write(to *stream, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progressing {
		c.progressing = false
		_, _ = io.WriteString(c.err, "\r\x1b[K")
	}
	_, err := io.WriteString(to, text)
	// A reader that has left wants no more, and a failure of stderr has nowhere to be told.
	if to == c.out && c.outErr == nil && !errors.Is(err, syscall.EPIPE) {
		c.outErr = err
	}
}
