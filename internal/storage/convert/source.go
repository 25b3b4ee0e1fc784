package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// A source is a file being read. It keeps the first mistake found in it, so that
// a format's reader can run straight through.
type source struct {
	name string
	data []byte
	err  error

	parsed bool
	top    *yaml.Node
	// unparsed holds the text of each item in a JSON file's outermost lists, which is where the
	// exchanges are. Nodes take several times the room of their text, so an item is parsed only
	// for as long as it is being read.
	unparsed map[*yaml.Node][]byte
}

func (s *source) fail(err error) { s.err = cmp.Or(s.err, err) }

// root returns the file as a tree. vcrpy and Ruby VCR write the same shapes in
// YAML or JSON, so both become YAML nodes.
func (s *source) root() value {
	if !s.parsed {
		s.parsed = true
		if jsonval.IsDocument(s.data) {
			s.parseJSON()
		} else {
			s.parseYAML()
		}
	}
	return value{source: s, node: s.top, line: 1}
}

func (s *source) parseYAML() {
	d, top, _ := yamldoc.ParseLarge(s.name, s.data) // the decoder holds that error too
	if findings, ok := errors.AsType[yamldoc.Findings](d.Err()); ok {
		s.fail(errors.New(findings[0].String()))
	} else {
		s.top = top
	}
}

func (s *source) parseJSON() {
	s.unparsed = map[*yaml.Node][]byte{}
	r := newJSONReader(s.data, 1)
	r.unparsed = s.unparsed
	s.top = s.readJSON(r)
}

// parse returns n with its content, or nil if that is at fault.
func (s *source) parse(n *yaml.Node) *yaml.Node {
	if text, ok := s.unparsed[n]; ok {
		return s.readJSON(newJSONReader(text, n.Line))
	}
	return n
}

func (s *source) readJSON(r *jsonReader) *yaml.Node {
	top, err := r.node()
	if err == nil {
		if _, end := r.ReadToken(); !errors.Is(end, io.EOF) {
			err = errors.New("more text follows the JSON value")
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		r.advance(int(syntax.ByteOffset))
		err = syntax.Err
	}
	if err != nil {
		s.fail(fmt.Errorf("%s:%d: not valid JSON: %w", s.name, r.line, err))
		return nil
	}
	return top
}

// A jsonReader turns JSON tokens into nodes. The YAML loader cannot do it, as it
// refuses the surrogate pairs that Python writes for an emoji.
type jsonReader struct {
	*jsontext.Decoder
	data         []byte
	offset, line int
	// unparsed, if set, is given the text of the objects in a list, whose nodes are left empty.
	unparsed map[*yaml.Node][]byte
}

func newJSONReader(data []byte, line int) *jsonReader {
	return &jsonReader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true)), data: data, line: line}
}

// advance counts the lines up to an offset.
func (r *jsonReader) advance(offset int) {
	offset = min(max(offset, r.offset), len(r.data))
	r.line += bytes.Count(r.data[r.offset:offset], []byte("\n"))
	r.offset = offset
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	if r.StackDepth() > jsonval.MaxDepth {
		return nil, fmt.Errorf("it is nested more than %d levels deep", jsonval.MaxDepth)
	}
	r.advance(int(r.InputOffset()))
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: token.String(), Line: r.line}
	switch token.Kind() {
	case '"':
		n.Style = yaml.DoubleQuotedStyle
	case '{':
		n.Kind = yaml.MappingNode
	case '[':
		n.Kind = yaml.SequenceNode
	}
	if n.Kind == yaml.ScalarNode {
		return n, nil
	}
	for r.PeekKind() != '}' && r.PeekKind() != ']' {
		next := r.node
		if r.unparsed != nil && n.Kind == yaml.SequenceNode && r.PeekKind() == '{' {
			next = r.unparsedNode
		}
		child, err := next()
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = r.ReadToken()
	return n, err
}

// unparsedNode checks the syntax of an object, and returns an empty node in its place.
func (r *jsonReader) unparsedNode() (*yaml.Node, error) {
	text, err := r.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(r.InputOffset())
	start := end - len(text)
	r.advance(start)
	n := &yaml.Node{Kind: yaml.MappingNode, Line: r.line}
	r.unparsed[n] = r.data[start:end]
	return n, nil
}
