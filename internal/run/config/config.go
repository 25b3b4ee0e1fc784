// Package config reads retake.yaml, the one optional settings file.
package config

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/scrub"
)

// FileName is the name of the settings file.
const FileName = "retake.yaml"

// Config holds a project's settings.
type Config struct {
	// Dir is the folder of the settings file or, with none, where the search began.
	Dir string

	Match rules `yaml:"match"`
	Scrub struct {
		Fields []string `yaml:"fields"`
		Keep   []string `yaml:"keep"`
	} `yaml:"scrub"`
	KeepHeaders []string `yaml:"keep_headers"`
	MaxBody     size     `yaml:"max_body"`
	// Patience is how long a client in replay may keep a two-way session waiting.
	Patience duration `yaml:"patience"`
	// Cassettes is the cassette folder, from Dir.
	Cassettes string    `yaml:"cassettes"`
	Pass      []Pattern `yaml:"pass"`
	Block     []Pattern `yaml:"block"`
	Stub      []Stub    `yaml:"stub"`
	Capture   []string  `yaml:"capture"`
	Telemetry telemetry `yaml:"telemetry"`

	// The workflow driver reads the declared commands, when it needs them.
	Tools          *yamldoc.Node `yaml:"tools"`
	Webhooks       *yamldoc.Node `yaml:"webhooks"`
	Jobs           *yamldoc.Node `yaml:"jobs"`
	Preprocessors  *yamldoc.Node `yaml:"preprocessors"`
	Postprocessors *yamldoc.Node `yaml:"postprocessors"`

	readDotenv          sync.Once
	dotenv, usualDotenv []string
}

type rules match.Rules

func (m *rules) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	d.DecodeFields(n, m)
	if err := match.Rules(*m).Check(); err != nil {
		d.Errorf(yamldoc.At(n), "%v", err)
	}
}

type size int64

func (s *size) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	bytes, err := humanize.ParseBytes(n.Value)
	*s = size(bytes)
	if err != nil || bytes == 0 || bytes > 1<<40 {
		d.Errorf(yamldoc.At(n), "expected a size such as 128MiB, found %q", n.Value)
	}
}

type duration time.Duration

func (t *duration) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	parsed, err := time.ParseDuration(n.Value)
	*t = duration(parsed)
	if err != nil || parsed <= 0 {
		d.Errorf(yamldoc.At(n), "expected a time such as 30s, found %q", n.Value)
	}
}

// Find reads the settings file in dir or the nearest folder above it. With none
// it returns the defaults. Mistakes in the file are [yamldoc.Findings].
func Find(dir string) (*Config, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for at := dir; ; at, abs = filepath.Join(at, ".."), filepath.Dir(abs) {
		c := &Config{Dir: at}
		d, root, err := yamldoc.Load(c.Path())
		switch {
		case err == nil:
			d.Decode(root, c)
			return c, d.Err()
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case abs == filepath.Dir(abs):
			return &Config{Dir: dir}, nil
		}
	}
}

// Path returns the path of the settings file, which may not exist.
func (c *Config) Path() string { return filepath.Join(c.Dir, FileName) }

// Policy returns a new policy with these settings, for the secrets in environ and in the
// project's .env files.
func (c *Config) Policy(environ []string) (*match.Policy, error) {
	return match.NewPolicy(match.Settings{
		Rules: match.Rules(c.Match), Scrub: scrub.Options(c.Scrub), KeepHeaders: c.KeepHeaders, MaxBody: int64(c.MaxBody),
	}, slices.Concat(c.Dotenv(), environ))
}

// CassettesDir returns the folder for recordings when no flag names one.
func (c *Config) CassettesDir() string {
	switch {
	case c.Cassettes == "":
		return "cassettes"
	case filepath.IsAbs(c.Cassettes):
		return c.Cassettes
	}
	return filepath.Join(c.Dir, c.Cassettes)
}
