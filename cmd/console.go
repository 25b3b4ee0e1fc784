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
	"github.com/retake/retake/internal/leaf/sheet"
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
	tone := plain.Faint
	if strings.HasPrefix(string(line), "retake: warning:") {
		if _, again := l.warned.LoadOrStore(string(line), true); again {
			return len(line), nil
		}
		tone = plain.Warning
	}
	l.say(tone, "%s", strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// print writes a line of the result.
func (c *console) print(tone plain.Tone, format string, args ...any) {
	c.write(c.out, c.render(c.out, tone, format, args...)+"\n")
}

// say writes a line that is no part of the result.
func (c *console) say(tone plain.Tone, format string, args ...any) {
	c.write(c.err, c.render(c.err, tone, format, args...)+"\n")
}

// printJSON writes the one document of a --json run.
func (c *console) printJSON(document any) {
	c.printedJSON = true
	// JSON leaves C1 and bidirectional controls as they are, and reads plain's escapes as its own.
	c.write(c.out, plain.Text(string(c.scrubber.Load().Bytes(jsonval.Indent(document)))))
}

// printRecordedJSON is like printJSON for a document about recordings, which may be very long.
// Each string is scrubbed alone, since the names around it are retake's own, and must not be
// taken for fields that hold secrets.
func (c *console) printRecordedJSON(document any) error {
	c.printedJSON = true
	return jsonval.Writer{Indent: true, Text: c.scrubber.Load().Text}.Write(inertOutput{c}, document)
}

// inertOutput writes whole characters to stdout, with those spelt out that a terminal would obey.
type inertOutput struct{ *console }

func (o inertOutput) Write(text []byte) (int, error) {
	o.write(o.out, plain.Text(string(text)))
	return len(text), nil
}

func (c *console) printLine(line sheet.Line) { c.print(line.Tone, "%s", line.Text) }

func (c *console) printLines(lines []sheet.Line) {
	for _, line := range lines {
		c.printLine(line)
	}
}

// progress shows how far long work has got, until the next line replaces it.
func (c *console) progress(format string, args ...any) {
	if c.err.terminal {
		const width = 76
		line := c.scrubber.Load().Text(fmt.Sprintf(format, args...)) // first, since half a secret would not be known for one
		c.write(c.err, c.render(c.err, plain.Faint, "%s", plain.Line(line, width)))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.progressing = true
	}
}

// clearProgress removes the progress line, where no other line follows.
func (c *console) clearProgress() { c.write(c.err, "") }

// render returns text that is safe to write to a stream.
func (c *console) render(to *stream, tone plain.Tone, format string, args ...any) string {
	text := plain.Text(c.scrubber.Load().Text(fmt.Sprintf(format, args...)))
	if !to.colour || tone == plain.Normal {
		return text
	}
	paint := color.New(color.Attribute(tone))
	paint.EnableColor()
	return paint.Sprint(text)
}

// write writes text as it is, in place of any progress line.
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
