// Package config reads retake.yaml, the one optional settings file.
package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/storage/match"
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
	} `yaml:"scrub"`
	KeepHeaders []string `yaml:"keep_headers"`
	MaxBody     size     `yaml:"max_body"`
	Pass        []string `yaml:"pass"`
	Block       []string `yaml:"block"`

	// The workflow driver reads the declared commands, when it needs them.
	Tools          *yamldoc.Node `yaml:"tools"`
	Webhooks       *yamldoc.Node `yaml:"webhooks"`
	Jobs           *yamldoc.Node `yaml:"jobs"`
	Preprocessors  *yamldoc.Node `yaml:"preprocessors"`
	Postprocessors *yamldoc.Node `yaml:"postprocessors"`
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
	if *s = size(bytes); err != nil || bytes == 0 || bytes > 1<<40 {
		d.Errorf(yamldoc.At(n), "expected a size such as 128MiB, found %q", n.Value)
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

// Policy returns a new policy with these settings, for the secrets in environ.
func (c *Config) Policy(environ []string) (*match.Policy, error) {
	return match.NewPolicy(match.Settings{
		Rules: match.Rules(c.Match), ScrubFields: c.Scrub.Fields, KeepHeaders: c.KeepHeaders, MaxBody: int64(c.MaxBody),
	}, environ)
}

// AddMasks adds to match.mask in the settings file, and keeps its comments.
func (c *Config) AddMasks(masks []string) error {
	text, err := files.ReadText(c.Path())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	var doc yaml.Node
	if yaml.Load(text, &doc) != nil || len(doc.Content) == 0 || !yamldoc.IsMapping(doc.Content[0]) {
		doc = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	} else {
		text = nil // otherwise it holds only comments, which stay on top
	}
	c.Match.Mask = slices.Concat(c.Match.Mask, masks)
	list := member(member(doc.Content[0], "match"), "mask")
	*list = yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, LineComment: list.LineComment}
	for _, mask := range c.Match.Mask {
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: mask})
	}
	out, err := yaml.Dump(&doc, yaml.WithV4Defaults(), yaml.WithLineWidth(-1))
	if err != nil {
		return err
	}
	if len(text) > 0 {
		text = append(text, '\n')
	}
	return files.Write(c.Path(), append(text, out...))
}

// member returns the value under name in a mapping, which it adds if need be.
func member(n *yaml.Node, name string) *yaml.Node {
	if !yamldoc.IsMapping(n) {
		*n = yaml.Node{Kind: yaml.MappingNode}
	}
	if yamldoc.Member(n, name) == nil {
		n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, &yaml.Node{})
	}
	return yamldoc.Member(n, name)
}
