package config

import (
	"bytes"
	"errors"
	"os"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/storage/match"
)

// AddRules adds to match.rules in the settings file.
func (c *Config) AddRules(rules []match.Limited) error {
	var added yaml.Node
	if err := added.Encode(rules); err != nil {
		return err
	}
	return c.edit(func(settings *yaml.Node) {
		list := member(member(settings, "match"), "rules")
		if !yamldoc.IsList(list) {
			*list = yaml.Node{Kind: yaml.SequenceNode}
		}
		list.Content = append(list.Content, added.Content...)
	})
}

// SetCassettes names the cassette folder in the settings file.
func (c *Config) SetCassettes(dir string) error {
	c.Cassettes = dir
	text, err := c.text()
	if err != nil {
		return err
	}
	// One more line leaves the file's layout alone, which a rewrite does not.
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	text = append(text, "cassettes: "+dir+"\n"...)
	var read struct{ Cassettes string }
	if yaml.Load(text, &read) == nil && read.Cassettes == dir {
		return files.Write(c.Path(), text)
	}
	return c.edit(func(settings *yaml.Node) { member(settings, "cassettes").SetString(dir) })
}

// edit rewrites the settings file, and keeps its comments.
func (c *Config) edit(change func(settings *yaml.Node)) error {
	text, err := c.text()
	if err != nil {
		return err
	}
	var doc yaml.Node
	var comments []byte
	if yaml.Load(text, &doc) != nil || len(doc.Content) == 0 || !yamldoc.IsMapping(doc.Content[0]) {
		// The file holds no settings yet, but at most comments. Those stay on top.
		doc = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		comments = text
	}
	change(doc.Content[0])
	out, err := yaml.Dump(&doc, yaml.WithV4Defaults(), yaml.WithLineWidth(-1))
	if err != nil {
		return err
	}
	if len(comments) > 0 {
		comments = append(comments, '\n')
	}
	return files.Write(c.Path(), append(comments, out...))
}

// text returns the content of the settings file, or nothing if there is no file.
func (c *Config) text() ([]byte, error) {
	text, err := files.ReadText(c.Path())
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return text, err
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
