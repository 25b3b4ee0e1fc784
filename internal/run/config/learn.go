package config

import (
	"errors"
	"os"

	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/yamldoc"
	"github.com/retake/retake/internal/storage/match"
)

// AddRules adds to match.rules in the settings file, and keeps its comments.
func (c *Config) AddRules(rules []match.Limited) error {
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
	list := member(member(doc.Content[0], "match"), "rules")
	if !yamldoc.IsList(list) {
		*list = yaml.Node{Kind: yaml.SequenceNode}
	}
	for _, rule := range rules {
		var node yaml.Node
		if err := node.Encode(rule); err != nil {
			return err
		}
		list.Content = append(list.Content, &node)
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
