// Package environ holds a set of environment variables as a value.
package environ

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

// An Env maps the names of variables to their values.
type Env map[string]string

// From reads NAME=value pairs. Of two with one name, the later counts.
func From(pairs []string) Env {
	env := make(Env, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}

// Get returns a variable's value, or "". Windows ignores the case of names.
func (e Env) Get(name string) string {
	value, ok := e[name]
	if !ok && runtime.GOOS == "windows" {
		for other, value := range e {
			if strings.EqualFold(other, name) {
				return value
			}
		}
	}
	return value
}

// With returns a copy of e with the variables of each overlay set in turn.
func (e Env) With(overlays ...Env) Env {
	out := make(Env, len(e))
	maps.Copy(out, e)
	for _, overlay := range overlays {
		if runtime.GOOS == "windows" {
			for name := range overlay {
				maps.DeleteFunc(out, func(other, _ string) bool { return strings.EqualFold(other, name) })
			}
		}
		maps.Copy(out, overlay)
	}
	return out
}

// List returns the variables as sorted NAME=value pairs.
func (e Env) List() []string {
	pairs := make([]string, 0, len(e))
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// Parse reads the text of a .env file. If that is malformed, the error says so, and the
// result holds the lines that can be read alone.
func Parse(text []byte) (Env, error) {
	env, err := parse(string(text))
	if err == nil {
		return env, nil
	}
	env = Env{}
	for line := range strings.Lines(string(text)) {
		vars, _ := parse(line)
		maps.Copy(env, vars)
	}
	// The parser's message quotes the rest of the file, keys and all.
	return env, errors.New("each line must be NAME=value or a # comment, and each quote closed")
}

func parse(text string) (Env, error) {
	// The parser would take the $ of a password for a variable, and drop it.
	const dollar = "\ue024"
	vars, err := godotenv.Unmarshal(strings.ReplaceAll(text, "$", dollar))
	for name, value := range vars {
		vars[name] = strings.ReplaceAll(value, dollar, "$")
	}
	return vars, err
}
