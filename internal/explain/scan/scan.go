// Package scan checks files for secrets and for damage, before they are
// committed. A secret is whatever the scrubber would remove.
package scan

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/store"
)

// A Kind is what is wrong with a file.
type Kind string

// The kinds of finding.
const (
	Secret  Kind = "secret"
	Suspect Kind = "suspect" // a value that the scrubber lets pass, and a person should look at
	Damaged Kind = "damaged"
)

// A Finding is one thing wrong with a file. It never holds the secret, unless
// that stands in the file's path.
type Finding struct {
	File string `json:"file"`
	// Line is 0 if only Detail says where.
	Line   int    `json:"line,omitzero"`
	Kind   Kind   `json:"kind"`
	Detail string `json:"detail"`
}

func (f Finding) String() string {
	place := f.File
	if f.Line > 0 {
		place += fmt.Sprintf(":%d", f.Line)
	}
	return fmt.Sprintf("%s: %s: %s", place, f.Kind, f.Detail)
}

// A file is known by its name or its folder, so that one cut short or emptied is
// still known, or else by its content. The patterns are compiled on first use, so
// that no other command pays for them.
var (
	cassetteName = pattern(`-[0-9a-f]{12}(-2)*\.yaml$|\.(har|httprr|httprr\.gz)$`)
	cassetteText = pattern(`(?m)^(\s*")?(http_)?interactions"?:`)
	fixtureName  = pattern(`\.[1-9][0-9]*\.json$`)
	documentName = pattern(`\.golden\.json$|^(retake|run|takes|\d+\.bisect)\.json$|ledger.*\.json$`)
	ledgerText   = pattern(`^\s*\{\s*("version":\s*\d+,\s*)?"runId"`)
)

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// isDocument reports whether a file is a golden, a ledger, a manifest or the log of a hunt.
func isDocument(name string, data []byte) bool {
	return documentName().MatchString(name) || ledgerText().Match(data)
}

// Files returns what is wrong with some files, and calls progress before each.
func Files(paths []string, policy *match.Policy, progress func(i int)) (findings []Finding) {
	// A credential in one file's headers may stand in the body or the name of an earlier one.
	findings, _ = store.UntilClean(policy, func() (found []Finding, _ error) { // which never fails
		for i, path := range paths {
			progress(i)
			found = append(found, File(path, policy)...)
		}
		return found, nil
	})
	return findings
}

// File returns what is wrong with the file at path. Any file is searched for
// secrets. A recording, fixture, golden or ledger must also be readable, and a
// recording is searched as decoded.
func File(path string, policy *match.Policy) []Finding {
	c := &check{path: path, policy: policy, scrubber: policy.Scrubber()}
	data, err := files.ReadText(path)
	if err != nil {
		c.damaged(err)
		return c.findings
	}
	name := strings.ToLower(filepath.Base(path))
	structured := slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name))
	switch {
	case fixtureName().MatchString(name):
		_, err = fixtures.Parse(data)
	case isDocument(name, data):
		_, err = jsonval.Parse(data)
	case cassetteName().MatchString(name) || store.InFolder(path):
		err = c.recording(data)
	case structured && cassetteText().Match(data):
		// Other data may have such a key. YAML has it at the top, so there it counts.
		if err = c.recording(data); errors.Is(err, convert.ErrUnknownFormat) && filepath.Ext(name) == ".json" {
			err = nil
		}
	}
	if len(c.findings) == 0 {
		c.text(data)
	}
	if len(c.findings) == 0 {
		c.suspects(data)
	}
	if c.scrubber.FileName(path) != path {
		c.secret(0, "in the file's path")
	}
	if err != nil {
		c.damaged(err)
	}
	return c.findings
}

type check struct {
	path     string
	policy   *match.Policy
	scrubber *scrub.Scrubber
	findings []Finding
	// decoded says that the file was searched as a recording.
	decoded bool
	// streamed holds the suspects that only show when a stream's events are joined.
	streamed []Finding
}

func (c *check) secret(line int, where string) {
	c.findings = append(c.findings, Finding{c.path, line, Secret, where})
}

func (c *check) damaged(err error) {
	detail := strings.TrimLeft(strings.TrimPrefix(err.Error(), c.path), ": ")
	if detail != "" && '1' <= detail[0] && detail[0] <= '9' {
		detail = "line " + detail
	}
	c.findings = append(c.findings, Finding{File: c.path, Kind: Damaged, Detail: c.scrubber.Text(detail)})
}

// text reports each line on which a secret starts.
func (c *check) text(data []byte) {
	scrubber := c.scrubber
	if c.decoded { // what is left is comments and the like, and the fields must not be judged again as prose
		scrubber = scrubber.ForUnstructured()
	}
	line, from := 1, 0
	for i, offset := range scrubber.Offsets(data) {
		passed := bytes.Count(data[from:offset], []byte("\n"))
		line, from = line+passed, offset
		if i == 0 || passed > 0 {
			c.secret(line, "a key, a token or a password")
		}
	}
}

func (c *check) recording(data []byte) error {
	recording, err := convert.Parse(c.path, data)
	if err != nil {
		return err
	}
	c.decoded = true
	for _, e := range recording.Exchanges {
		c.scrubber.LearnHeader(e.Request.Header)
		c.scrubber.LearnHeader(e.Response.Header)
	}
	for i, e := range recording.Exchanges {
		request, reply := fmt.Sprintf("request %d", i+1), fmt.Sprintf("reply %d", i+1)
		if c.scrubber.URL(e.Request.URL) != e.Request.URL {
			c.secret(0, "in the URL of "+request)
		}
		asked := c.scrubber
		if !match.IsConversation(e.Request.URL, e.Request.Body) {
			asked = asked.ForService()
		}
		if err := errors.Join(c.message(asked, request, e.Request.Header, e.Request.Body), c.message(c.scrubber, reply, e.Response.Header, e.Response.Body)); err != nil {
			return err
		}
	}
	if recording.Format != convert.Native && store.InFolder(c.path) {
		return fmt.Errorf("replay cannot read a %s file; move it out, and convert it with `retake import`", recording.Format)
	}
	return nil
}

func (c *check) message(scrubber *scrub.Scrubber, which string, header http.Header, body []byte) error {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if c.policy.NameHoldsSecret(name) {
			c.secret(0, "in the name of a header of "+which)
		} else if slices.ContainsFunc(header[name], func(value string) bool { return c.policy.HeaderHoldsSecret(name, value) }) {
			c.secret(0, fmt.Sprintf("in the %s header of %s", name, which))
		}
	}
	if len(body) == 0 {
		return nil
	}
	header, body, err := httpbody.Decode(header, body, c.policy.MaxBody())
	if err != nil {
		return fmt.Errorf("decode the body of %s: %w", which, err)
	}
	if !bytes.Equal(scrubber.Body(header.Get("Content-Type"), body), body) {
		c.secret(0, "in the body of "+which)
	}
	scrubber.SuspectInStream(header.Get("Content-Type"), body, func(word string) {
		c.streamed = append(c.streamed, c.suspect(0, word))
	})
	return nil
}

// suspects reports machine-made values beside credential words.
func (c *check) suspects(data []byte) {
	c.scrubber.Suspect(data, func(word string, offset int) {
		line := bytes.Count(data[:offset], []byte("\n")) + 1
		c.findings = append(c.findings, c.suspect(line, word))
	})
	if len(c.findings) == 0 {
		c.findings = slices.Compact(c.streamed)
	}
}

func (c *check) suspect(line int, word string) Finding {
	detail := fmt.Sprintf("a machine-made value after %q; if it is a secret, put it in a credential-named variable, and if not, under scrub.keep", word)
	return Finding{c.path, line, Suspect, detail}
}
