// Package yamldoc reads the YAML files that people write: workflows, scenarios
// and settings. It reports every mistake at once, each with its place.
package yamldoc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/retake/retake/internal/leaf/files"
)

// Limits on a document.
const (
	MaxSize    = 16 << 20
	maxDepth   = 200
	maxAliased = 100_000 // values that aliases add
)

// A Node is a part of a document, with its aliases and merge keys resolved.
type Node = yaml.Node

// A Pos is a place in a document. A struct with a Pos field gets its own.
type Pos struct{ Line, Column int }

// At returns the place of n.
func At(n *Node) Pos { return Pos{n.Line, n.Column} }

// A Finding is one mistake in a file.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
}

// Findings is the error for a file with mistakes.
type Findings []Finding

func (all Findings) Error() string {
	lines := make([]string, len(all))
	for i, f := range all {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// A Decoder fills Go values from one document, and gathers its findings.
type Decoder struct {
	file     string
	findings Findings
	aliased  int
	fields   map[reflect.Type][]Field
}

// NewDecoder returns a decoder for nodes that were parsed from file.
func NewDecoder(file string) *Decoder {
	return &Decoder{file: file, fields: map[reflect.Type][]Field{}}
}

// Load reads the document in a file. See [Parse].
func Load(path string) (*Decoder, *Node, error) {
	text, err := files.ReadText(path)
	if err != nil {
		return nil, nil, err
	}
	return Parse(path, text)
}

// Parse parses a document. An empty one is an empty mapping. If it is no YAML at
// all, the error is [Findings].
func Parse(file string, text []byte) (*Decoder, *Node, error) {
	if len(text) > MaxSize {
		d := NewDecoder(file)
		d.Errorf(Pos{1, 1}, "the file is larger than the limit of %d MiB; move its data to a JSON input", MaxSize>>20)
		return d, nil, d.Err()
	}
	return ParseLarge(file, text)
}

// ParseLarge is like [Parse] with no limit on size, for a file that a tool wrote.
func ParseLarge(file string, text []byte) (*Decoder, *Node, error) {
	d := NewDecoder(file)
	root, err := d.load(text)
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		d.Errorf(Pos{max(syntax.Mark.Line, 1), max(syntax.Mark.Column, 1)}, "not valid YAML: %s%s", syntax.Message, syntaxHint(text, syntax.Mark.Line))
		return d, nil, d.Err()
	}
	if err != nil {
		d.Errorf(Pos{1, 1}, "not valid YAML: %v", err)
		return d, nil, d.Err()
	}
	root = d.resolve(root, 0, false)
	if d.aliased > maxAliased {
		d.findings = nil
		d.Errorf(At(root), "aliases add more than %d values, or nest more than %d deep", maxAliased, maxDepth)
		return d, nil, d.Err()
	}
	return d, root, nil
}

// load returns the top node of the one document in text that is not empty.
func (d *Decoder) load(text []byte) (root *Node, err error) {
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	if err != nil {
		return nil, err
	}
	for {
		var doc Node
		switch err := loader.Load(&doc); {
		case errors.Is(err, io.EOF):
			return cmp.Or(root, &Node{Kind: yaml.MappingNode, Line: 1, Column: 1}), nil
		case err != nil:
			return nil, err
		case len(doc.Content) == 0 || IsNull(doc.Content[0]):
			continue
		case root != nil:
			d.Errorf(At(doc.Content[0]), "a second YAML document starts here; give it a file of its own")
		}
		root = doc.Content[0]
	}
}

func syntaxHint(text []byte, line int) string {
	lines := bytes.SplitN(text, []byte("\n"), line+1)
	switch at := lines[min(max(line, 1), len(lines))-1]; {
	case bytes.HasPrefix(bytes.TrimLeft(at, " "), []byte("\t")):
		return "; indent with spaces, not tabs"
	case bytes.Contains(at, []byte("${{")):
		return "; put quotes around a value that holds ${{ }}"
	}
	return "; check the indentation and quotes here"
}

// resolve replaces the aliases and merge keys under n, and finds repeated keys.
func (d *Decoder) resolve(n *Node, depth int, inAlias bool) *Node {
	if n.Kind == yaml.AliasNode {
		n, inAlias = n.Alias, true
	}
	if inAlias {
		d.aliased++
		if depth > maxDepth {
			d.aliased = maxAliased + 1 // as when an alias is inside its own anchor
		}
	}
	if d.aliased > maxAliased {
		return n
	}
	for i, child := range n.Content {
		n.Content[i] = d.resolve(child, depth+1, inAlias)
	}
	if n.Kind == yaml.MappingNode && d.aliased <= maxAliased {
		n.Content = d.merge(n)
	}
	return n
}

// merge returns a mapping's keys and values, with those that its << keys bring in.
func (d *Decoder) merge(n *Node) (content []*Node) {
	seen := make(map[string]*Node, len(n.Content)/2)
	var merged []*Node
	for key, value := range Pairs(n) {
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.Errorf(At(key), "a key must be text; put quotes around a value that starts with { or [")
		case key.Value == "<<" && key.Style == 0 && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Value == "<<" && key.Style == 0:
			merged = append(merged, value)
		case first != nil:
			d.Errorf(At(key), "%q is given twice; the first is on line %d", key.Value, first.Line)
		default:
			seen[key.Value] = key
			content = append(content, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			d.Errorf(At(source), "<< merges only mappings")
		}
		for key, value := range Pairs(source) {
			if seen[key.Value] == nil {
				seen[key.Value] = key
				content = append(content, key, value)
			}
		}
	}
	return content
}

// Errorf adds a finding.
func (d *Decoder) Errorf(at Pos, format string, args ...any) {
	d.findings = append(d.findings, Finding{d.file, at.Line, at.Column, fmt.Sprintf(format, args...)})
}

// Err returns the [Findings] in the order of the file, or nil.
func (d *Decoder) Err() error {
	if len(d.findings) == 0 {
		return nil
	}
	slices.SortStableFunc(d.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	d.findings = slices.Compact(d.findings)
	return d.findings
}
