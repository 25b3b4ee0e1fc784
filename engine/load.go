package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/ledger"
)

// A Workflow is a checked workflow file. It can be run any number of times, also
// concurrently.
type Workflow struct {
	path    string
	spec    *spec.Workflow
	project *project
	loader  *Loader

	// fakes holds a func() (any, error) for each *schema.Schema that has been faked.
	fakes sync.Map
}

// Name returns the name that the file gives the workflow.
func (w *Workflow) Name() string { return w.spec.Name.Text }

// Path returns the path that the workflow was loaded from.
func (w *Workflow) Path() string { return w.path }

// Graph returns the workflow's tasks, each after those it needs.
func (w *Workflow) Graph() []ledger.Task {
	graph := make([]ledger.Task, len(w.spec.Tasks))
	for i, t := range w.spec.Tasks {
		graph[i] = ledger.Task{ID: t.ID.Text, Verb: t.Verb, Needs: t.Needs}
	}
	return graph
}

func (w *Workflow) dir() string { return filepath.Dir(w.path) }

// Load reads and checks a workflow file, with the settings that apply to it. The
// error for a file with mistakes lists them all, each with its line and column.
func Load(path string) (*Workflow, error) { return new(Loader).Load(path) }

// A Loader loads workflows, and reads each file once. It is safe for concurrent use.
type Loader struct {
	// Children lists files and folders in which to look for a child workflow that
	// is not beside its parent.
	Children []string

	// These are for [cached].
	workflows sync.Map // by path
	children  sync.Map // by the parent's folder and the child's name
	projects  sync.Map // by folder
	listings  sync.Map // of workflow files: by folder, and under nil those in Children
}

// cached returns the result of load, which is called once for each key.
func cached[T any](cache *sync.Map, key any, load func() (T, error)) (T, error) {
	cached, _ := cache.LoadOrStore(key, sync.OnceValues(load))
	return cached.(func() (T, error))()
}

// Load is like the function [Load].
func (l *Loader) Load(path string) (*Workflow, error) {
	w, err := l.read(path)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// read also returns a workflow that has findings, if it could be parsed.
func (l *Loader) read(path string) (*Workflow, error) {
	path = filepath.Clean(path)
	return cached(&l.workflows, path, func() (*Workflow, error) {
		text, err := files.ReadText(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, files.NotFoundf("there is no file %s; give the path of a NAME.retake.yaml, or write one with `retake init`", path)
		}
		if err != nil {
			return nil, err
		}
		w := &Workflow{path: path, loader: l}
		if w.project, err = l.project(w.dir()); err != nil {
			return nil, err
		}
		w.spec, err = spec.Parse(path, text, w.project.declared[Tool])
		if w.spec == nil {
			return nil, err
		}
		return w, err
	})
}

// Stem returns a workflow file's path without its ending, and whether it is the
// path of a workflow file.
func Stem(path string) (string, bool) {
	for _, ending := range []string{".retake.yaml", ".retake.yml", ".nika.yaml", ".nika.yml"} {
		if stem, ok := strings.CutSuffix(path, ending); ok {
			return stem, true
		}
	}
	return strings.TrimSuffix(path, filepath.Ext(path)), false
}

// Find returns the workflow files at or under paths, sorted. It passes over hidden
// folders and those of dependencies and cassettes.
func Find(paths ...string) ([]string, error) {
	found := map[string]bool{}
	for _, top := range paths {
		info, err := os.Stat(top)
		if err != nil {
			return nil, files.NotFoundf("there is no file or folder %s", top)
		}
		if !info.IsDir() {
			found[filepath.Clean(top)] = true
			continue
		}
		skip := func(rel string) bool { return holdsNoWorkflow(filepath.Join(top, rel)) }
		err = files.Walk(top, skip, func(rel string) {
			if _, isWorkflow := Stem(rel); isWorkflow {
				found[filepath.Join(top, rel)] = true
			}
		})
		if err != nil {
			return nil, fmt.Errorf("look for workflows in %s: %w", top, err)
		}
	}
	return sortedKeys(found), nil
}

// holdsNoWorkflow reports whether a folder need not be searched. That of a recording's
// cassettes has a sub-folder for each step, and can take longer to list than the run takes.
func holdsNoWorkflow(dir string) bool {
	if filepath.Base(dir) == fixtures.CassettesDir {
		_, err := os.Stat(filepath.Join(filepath.Dir(dir), fixtures.RunFile))
		return err == nil
	}
	return slices.Contains([]string{"vendor", "venv", "__pycache__"}, filepath.Base(dir))
}

// Named loads the one workflow of that name at or under paths.
func (l *Loader) Named(name string, paths ...string) (*Workflow, error) {
	found, err := Find(paths...)
	if err != nil {
		return nil, err
	}
	if w, err := l.pick(name, found); w != nil || err != nil {
		return w, err
	}
	if len(found) == 0 {
		return nil, files.NotFoundf("there is no workflow %q: no NAME.retake.yaml is under %s", name, strings.Join(paths, ", "))
	}
	names, _ := l.Names(found...) // they have just been found
	return nil, files.NotFoundf("there is no workflow %q; %s", name, plain.Suggest(name, names))
}

// Names returns the names of the workflows at or under paths, as far as they can
// be read.
func (l *Loader) Names(paths ...string) (names []string, err error) {
	found, err := Find(paths...)
	for _, file := range found {
		if w, _ := l.read(file); w != nil { // whoever loads it meets its mistakes
			names = append(names, w.Name())
		}
	}
	return names, err
}

// pick loads the workflow of that name among files. It returns nil if none has it.
func (l *Loader) pick(name string, found []string) (picked *Workflow, err error) {
	for _, file := range found {
		if text, _ := files.ReadText(file); !bytes.Contains(text, []byte(name)) {
			continue // which spares parsing it
		}
		w, readErr := l.read(file)
		stem, _ := Stem(filepath.Base(file))
		switch {
		case w == nil && stem == name:
			return nil, readErr
		case w == nil || w.Name() != name:
		case picked != nil:
			return nil, fmt.Errorf("two workflows are named %q: %s and %s; rename one, or give its path", name, picked.path, file)
		default:
			picked, err = w, readErr
		}
	}
	if err != nil {
		return nil, err
	}
	return picked, nil
}

// child returns the workflow that a task calls.
func (w *Workflow) child(t *spec.Task) (*Workflow, error) {
	l, name := w.loader, t.Workflow.Name.Text
	return cached(&l.children, [2]string{w.dir(), name}, func() (*Workflow, error) {
		beside, _ := cached(&l.listings, w.dir(), func() ([]string, error) { return workflowsIn(w.dir()), nil })
		// The file that has its name is nearly always the one, and spares a search.
		usual := slices.DeleteFunc(slices.Clone(beside), func(file string) bool { return !strings.HasPrefix(filepath.Base(file), name+".") })
		elsewhere, err := cached(&l.listings, nil, func() ([]string, error) { return Find(l.Children...) })
		if err != nil {
			return nil, err
		}
		for _, found := range [][]string{usual, beside, elsewhere} {
			if child, err := l.pick(name, found); child != nil || err != nil {
				return child, err
			}
		}
		return nil, files.NotFoundf("child workflow slug not registered: %q; put %[1]s.retake.yaml beside its parent, or pass --child PATH", name)
	})
}

// workflowsIn returns the workflow files in a folder, without those in its sub-folders.
func workflowsIn(dir string) (found []string) {
	entries, _ := os.ReadDir(dir) // a workflow has just been read from it
	for _, entry := range entries {
		if _, ok := Stem(entry.Name()); ok {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found
}

// Check returns every mistake in a workflow file, as [Loader.Load] does, and adds
// those in how it calls its child workflows.
func (l *Loader) Check(path string) error {
	w, err := l.read(path)
	findings, located := errors.AsType[yamldoc.Findings](err)
	if w == nil || err != nil && !located {
		return err
	}
	d := yamldoc.NewDecoder(w.path)
	for _, f := range findings {
		d.Errorf(yamldoc.Pos{Line: f.Line, Column: f.Column}, "%s", f.Message)
	}
	for _, t := range w.spec.Tasks {
		w.checkPrograms(d, t)
		if t.Workflow == nil || t.Workflow.Name.Text == "" {
			continue
		}
		child, err := w.child(t)
		switch _, hasFindings := errors.AsType[yamldoc.Findings](err); {
		case hasFindings:
			d.Errorf(t.Workflow.Name.Pos, "the child workflow has findings of its own; check it first")
		case err != nil:
			d.Errorf(t.Workflow.Name.Pos, "%v", err)
		default:
			child.spec.CheckCall(d, t.Workflow)
		}
	}
	return d.Err()
}
