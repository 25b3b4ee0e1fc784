// Package stepdir is how a code step talks to the driver that runs it: through
// files in a folder of its own, which `retake step` writes and the driver reads.
// The folder is made by whoever first has something to say.
package stepdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
)

// The variables that tell a step where its folders are.
const (
	Variable          = "RETAKE_STEP_DIR"
	ArtefactsVariable = "RETAKE_ARTEFACTS_DIR"
)

// A Dir is the path of a step's folder.
type Dir string

// State is all that a step's folder holds.
type State struct {
	// Effects holds what each `once` command printed, by its key.
	Effects map[string]string `json:"effects,omitempty"`
	// Resume is the data to resume with, if there is any.
	Resume *Data `json:"resume,omitempty"`
	// Suspended is what the step saved, if it has asked to be suspended.
	Suspended *Data `json:"suspended,omitempty"`
}

// Data is a JSON value, which may be null.
type Data struct {
	Value any `json:"value"`
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Read returns the state, which is empty until it is first updated.
func (d Dir) Read() (state State, err error) {
	data, err := os.ReadFile(d.path("state.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if err == nil {
		err = jsonval.Decode(data, &state)
	}
	return state, err
}

// Update changes the state, while no other process does.
func (d Dir) Update(change func(*State)) error {
	return d.locked("state", func() error {
		state, err := d.Read()
		if err != nil {
			return err
		}
		change(&state)
		return files.Write(d.path("state.json"), jsonval.Compact(state))
	})
}

// Once returns the result saved under key. With none it calls do, and saves what
// that returns unless it fails.
func (d Dir) Once(key string, do func() (string, error)) (result string, err error) {
	err = d.locked(Digest(key), func() error {
		state, err := d.Read()
		if err != nil {
			return err
		}
		for _, name := range []string{key, Digest(key)} {
			if saved, done := state.Effects[name]; done {
				result = saved
				return nil
			}
		}
		if result, err = do(); err != nil {
			return err
		}
		return d.Update(func(s *State) {
			if s.Effects == nil {
				s.Effects = map[string]string{}
			}
			s.Effects[key] = result
		})
	})
	return result, err
}

// Digest returns the other name of an effect, for a key that must not be written down.
func Digest(key string) string { return fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(key))) }

func (d Dir) locked(name string, f func() error) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	lock := flock.New(d.path(name + ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return f()
}
