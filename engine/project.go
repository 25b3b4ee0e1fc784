package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/run/config"
)

// A project is what surrounds the workflows of one folder: settings, declared
// commands and .env files.
type project struct {
	settings *config.Config
	declared map[Kind]map[string]*spec.Declaration
	dotenv   environ.Env
}

// project reads the settings nearest above dir or, with none there, above the
// working folder.
func (l *Loader) project(dir string) (*project, error) {
	return cached(&l.projects, dir, func() (*project, error) {
		settings, err := config.Find(dir)
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(settings.Path()); err != nil && dir != "." {
			if settings, err = config.Find("."); err != nil {
				return nil, err
			}
		}
		p := &project{settings: settings, declared: map[Kind]map[string]*spec.Declaration{}}
		d := yamldoc.NewDecoder(settings.Path())
		for kind, node := range map[Kind]*yamldoc.Node{
			Tool: settings.Tools, Webhook: settings.Webhooks, Job: settings.Jobs,
			Preprocessor: settings.Preprocessors, Postprocessor: settings.Postprocessors,
		} {
			var declared map[string]*spec.Declaration
			if node != nil {
				d.Decode(node, &declared)
			}
			p.declared[kind] = declared
		}
		if err := d.Err(); err != nil {
			return nil, err
		}
		p.dotenv, err = readDotenv(settings.Dir, ".", dir)
		return p, err
	})
}

// readDotenv reads the .env file of each folder. Later ones win.
func readDotenv(dirs ...string) (env environ.Env, err error) {
	for _, dir := range slices.Compact(dirs) {
		path := filepath.Join(dir, ".env")
		if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
			continue // Python's virtual environments often have the name
		}
		text, err := files.ReadTextUnasked(path)
		if err != nil {
			return nil, err
		}
		vars, err := environ.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w", path, err)
		}
		env = env.With(vars)
	}
	return env, nil
}
