package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/storage/scrub"
)

// Root returns the project's folder, as an absolute path. That is the folder of the settings
// file if there is one, or else the top of the git repository, or else Dir.
func (c *Config) Root() string {
	start, _ := filepath.Abs(c.Dir) // with no working folder there is no project
	if _, err := os.Stat(c.Path()); err == nil {
		return start
	}
	return cmp.Or(repositoryOf(start), start)
}

func repositoryOf(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// Dotenv returns the NAME=value pairs in the project's .env* files, which programs load
// for themselves. Later pairs are likelier to be the ones in use. They are read once.
func (c *Config) Dotenv() []string {
	c.readDotenv.Do(c.findDotenv)
	return slices.Clip(c.dotenv)
}

// UsualDotenv is like [Config.Dotenv], for only those files that loaders read without being told to.
func (c *Config) UsualDotenv() []string {
	c.readDotenv.Do(c.findDotenv)
	return slices.Clip(c.usualDotenv)
}

// dotenvDirs returns the folders whose .env files count, the nearest first: each from the working
// folder up to the project's, and then the top of the repository.
func dotenvDirs(work, root string) []string {
	dirs := []string{work}
	for dir := work; dir != root && files.Within(root, dir); {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	for _, dir := range []string{root, repositoryOf(root)} {
		if dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (c *Config) findDotenv() {
	work, _ := os.Getwd() // with none, only the project's files count
	var paths []string
	for _, dir := range slices.Backward(dotenvDirs(work, c.Root())) {
		paths = append(paths, dotenvFiles(dir, dir == work)...)
	}
	for _, path := range paths {
		for _, pair := range readDotenv(path) {
			// An example's values are advice, such as "your-key-here".
			if _, value, _ := strings.Cut(pair, "="); !isExample(path) || scrub.MachineMade([]byte(value)) {
				c.dotenv = append(c.dotenv, pair)
			}
			if slices.Contains([]string{".env", ".env.test"}, strings.TrimSuffix(filepath.Base(path), ".local")) {
				c.usualDotenv = append(c.usualDotenv, pair)
			}
		}
	}
}

// readDotenv returns the pairs in a file. Loaders disagree about escapes, comments and
// repeated names, so other readings of a line come before the usual one.
func readDotenv(path string) (pairs []string) {
	text, _ := files.ReadTextUnasked(path) // what can be read of a broken file is still secret
	vars, _ := environ.Parse(text)
	for line := range strings.FieldsFuncSeq(string(text), func(c rune) bool { return c == '\n' || c == '\r' }) {
		before, value, _ := strings.Cut(line, "=")
		words := strings.Fields(before) // the name may follow "export" or "set"
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		name := words[len(words)-1]
		value, _, _ = strings.Cut(value, " #")
		value = strings.Trim(value, " \t\"'`")
		uncommented, _, _ := strings.Cut(value, "#") // as Node's dotenv reads it
		for _, reading := range slices.Compact([]string{uncommented, value}) {
			if reading != "" && reading != vars[name] && !strings.Contains(vars[name], "\n") {
				pairs = append(pairs, name+"="+reading)
			}
		}
	}
	return slices.Concat(pairs, vars.List(), expanded(vars).List())
}

// expanded returns the variables that refer to others, as TOKEN=${PREFIX}-7f3a does, with the
// values that most loaders give them.
func expanded(vars environ.Env) environ.Env {
	result := environ.Env{}
	for name, value := range vars {
		if strings.Contains(value, "${") {
			result[name] = os.Expand(value, func(reference string) string {
				other, fallback, _ := strings.Cut(reference, ":-")
				return cmp.Or(os.Getenv(other), vars[other], fallback)
			})
		}
	}
	return result
}

// isExample reports whether a file is named as .env.example or sample.env is.
func isExample(path string) bool {
	return slices.ContainsFunc(strings.Split(filepath.Base(path), "."), func(word string) bool {
		return slices.Contains([]string{"example", "sample", "template", "dist"}, word)
	})
}

// dotenvFiles returns the paths of the .env* and *.env files in dir, with .env and .env.local
// last. If deep, the files that its sub-folders and a monorepo's packages may have come first.
func dotenvFiles(dir string, deep bool) (paths []string) {
	var usual []string
	entries, _ := os.ReadDir(dir) // a folder that cannot be read has none
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !entry.IsDir() && (name == ".env" || name == ".env.local"):
			usual = append(usual, filepath.Join(dir, name))
		case !entry.IsDir() && (strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env")):
			paths = append(paths, filepath.Join(dir, name))
		case entry.IsDir() && deep && slices.Contains([]string{"apps", "packages", "services"}, name):
			paths = append(dotenvFiles(filepath.Join(dir, name), true), paths...)
		case entry.IsDir() && deep && slices.Contains([]string{"config", "env", "envs"}, name):
			paths = append(dotenvFiles(filepath.Join(dir, name), false), paths...)
		case entry.IsDir() && deep && name[0] != '.':
			for _, file := range []string{".env.local", ".env", ".env.test", ".env.development"} { // listing each folder would be slow
				paths = slices.Insert(paths, 0, filepath.Join(dir, name, file))
			}
		}
	}
	return append(paths, usual...)
}
