// Package stepdir is how a code step talks to the driver that runs it: through
// files in a folder of its own, which `retake step` writes and the driver reads.
// The folder is made by whoever first has something to say.
package stepdir

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/retake/retake/fixtures"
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

const replayPrefix = "replay-"

// New returns the path of a new folder under parent. Its name says whether new effects are
// refused, so that most steps of a replay need nothing written.
func New(parent string, noNew bool) Dir {
	name := rand.Text()
	if noNew {
		name = replayPrefix + name
	}
	return Dir(filepath.Join(parent, name))
}

// State is all that a step's folder holds.
type State struct {
	// Effects holds what each `once` command printed, by its key.
	Effects map[string]string `json:"effects,omitempty"`
	Once
	// Resume is the data to resume with, if there is any.
	Resume *Data `json:"resume,omitempty"`
	// Suspended is what the step saved, if it has asked to be suspended.
	Suspended *Data `json:"suspended,omitempty"`
}

// Once is what the `once` commands of one attempt have to do with its recording.
type Once struct {
	// Recorded holds the effects that are served. NoNew refuses any other.
	Recorded []Effect `json:"recorded,omitempty"`
	NoNew    bool     `json:"noNew,omitzero"`
	// Confined makes an exception, for a recording that has a command's HTTP and not its
	// output. The command runs where it can reach nothing but Ports, which replay that HTTP.
	Confined bool     `json:"confined,omitzero"`
	Ports    []uint16 `json:"ports,omitempty"`
	// Asked lists the effects that were given, and Refused is the key of one that was not.
	Asked   []Effect `json:"asked,omitempty"`
	Refused string   `json:"refused,omitempty"`
}

// An Effect is the result of one command. It has times only if the command has just run.
type Effect struct {
	fixtures.Effect
	Began time.Time `json:"began,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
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
		state.NoNew = strings.HasPrefix(filepath.Base(string(d)), replayPrefix)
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

// find returns the effect of a key. A recorded failure is given only once.
func (s *State) find(key string) (e Effect, found bool) {
	for _, name := range []string{key, Digest(key)} {
		if output, done := s.Effects[name]; done {
			e.Key, e.Output = key, output
			return e, true
		}
		if i := slices.IndexFunc(s.Recorded, func(e Effect) bool { return e.Key == name }); i >= 0 {
			e = s.Recorded[i]
			s.Recorded[i].Requests = nil // they were made only the first time that it was asked for
			if e.Exit != 0 {
				s.Recorded = slices.Delete(s.Recorded, i, i+1)
			}
			return e, true
		}
	}
	return e, false
}

// Digest returns the other name of an effect, for a key that must not be written down.
func Digest(key string) string { return fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(key))) }

// locked calls f while it holds the lock of that name, which other processes share.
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
