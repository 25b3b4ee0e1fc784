package e2e

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// A project is a user's working folder.
type project struct {
	t      *testing.T
	dir    string
	binary string
	via    []string // the command that starts binary, if any
}

func newProject(t *testing.T) *project {
	t.Helper()
	return &project{t: t, dir: t.TempDir(), binary: retakeBinary(t)}
}

// A result is what a command printed.
type result struct {
	t              *testing.T
	stdout, stderr string
}

// retake runs retake with no variables but env, and demands its exit code and
// that it leaves no temporary file.
func (p *project) retake(code int, env []string, args ...string) result {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 6*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	temp := p.t.TempDir()
	words := slices.Concat(p.via, []string{p.binary}, args)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, append(slices.Clip(env), "TMPDIR="+temp), &stdout, &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("%s: %v, want exit code %d\nstdout:\n%s\nstderr:\n%s", cmd, err, code, &stdout, &stderr)
	}
	if left, _ := filepath.Glob(filepath.Join(temp, "retake*")); len(left) > 0 {
		p.t.Errorf("%s left %s", cmd, left)
	}
	return result{p.t, stdout.String(), stderr.String()}
}

// record records a command that calls u, and demands that no key reaches disk.
func (p *project) record(u *upstream, command ...string) result {
	p.t.Helper()
	r := p.retake(0, u.env(), slices.Concat([]string{"record"}, u.flags(), command)...)
	p.holdsNoKey()
	return r
}

// replay replays a command in an empty environment.
func (p *project) replay(code int, command ...string) result {
	p.t.Helper()
	return p.retake(code, nil, append([]string{"replay"}, command...)...)
}

// roundTrip records a command, stops u, and demands that a replay prints the same
// and uses every recording.
func (p *project) roundTrip(u *upstream, command ...string) (live result) {
	p.t.Helper()
	live = p.record(u, command...)
	u.Close()
	p.replay(0, append([]string{"--fail-unused", "--all"}, command...)...).same(live)
	return live
}

func (p *project) write(name, content string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o666); err != nil {
		p.t.Fatal(err)
	}
}

// remove removes the one file or folder that matches a pattern.
func (p *project) remove(pattern string) {
	p.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(p.dir, pattern)) // the tests' patterns are valid
	if len(paths) != 1 {
		p.t.Fatalf("want one %s, got %q", pattern, paths)
	}
	if err := os.RemoveAll(paths[0]); err != nil {
		p.t.Fatal(err)
	}
}

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(target, name); err != nil {
		t.Fatal(err)
	}
}

// add copies a folder of testdata into the project.
func (p *project) add(dir string) {
	p.t.Helper()
	if err := os.CopyFS(p.dir, os.DirFS(filepath.Join("testdata", dir))); err != nil {
		p.t.Fatal(err)
	}
}

// files returns the content of each file under dir, by its path from there.
func (p *project) files(dir string) map[string]string {
	p.t.Helper()
	root, files := os.DirFS(filepath.Join(p.dir, dir)), map[string]string{}
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(root, path)
		files[path] = string(content)
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return files
}

// unscoped stands for the cassettes that lie in no scope's folder.
const unscoped = "(no scope)"

// changes returns the sorted folders of the scopes whose files do changes.
func (p *project) changes(do func()) []string {
	p.t.Helper()
	if err := os.MkdirAll(filepath.Join(p.dir, "cassettes"), 0o777); err != nil {
		p.t.Fatal(err)
	}
	before := p.files("cassettes")
	do()
	after, changed := p.files("cassettes"), map[string]bool{}
	for _, files := range []map[string]string{before, after} {
		for path := range files {
			scope, _, isInScope := strings.Cut(path, "/")
			if !isInScope && strings.HasSuffix(path, ".yaml") {
				scope, isInScope = unscoped, true
			}
			if isInScope && !strings.HasPrefix(scope, ".") && before[path] != after[path] {
				changed[scope] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

// changesOnly demands that do changes one scope's folder for each of the names, and no other.
func (p *project) changesOnly(do func(), names ...string) {
	p.t.Helper()
	folders := p.changes(do)
	isUnchanged := func(name string) bool {
		return !slices.ContainsFunc(folders, func(folder string) bool { return strings.Contains(folder, name) })
	}
	if len(folders) != len(names) || slices.ContainsFunc(names, isUnchanged) {
		p.t.Fatalf("want changes in %q, got them in %q", names, folders)
	}
}

func (p *project) holdsNoKey() {
	p.t.Helper()
	for path, content := range p.files(".") {
		if strings.Contains(path+content, planted) {
			p.t.Errorf("%s holds a key:\n%s", path, content)
		}
	}
}

// prints demands that stdout matches a regular expression.
func (r result) prints(pattern string) result {
	r.t.Helper()
	return r.match(r.stdout, pattern)
}

// says demands that stderr matches a regular expression.
func (r result) says(pattern string) result {
	r.t.Helper()
	return r.match(r.stderr, pattern)
}

func (r result) match(text, pattern string) result {
	r.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		r.t.Fatalf("no match for %#q\nstdout:\n%s\nstderr:\n%s", pattern, r.stdout, r.stderr)
	}
	return r
}

func (r result) same(live result) {
	r.t.Helper()
	if r.stdout != live.stdout {
		r.t.Fatalf("replay printed:\n%s\nthe live run printed:\n%s\nstderr:\n%s", r.stdout, live.stdout, r.stderr)
	}
}
