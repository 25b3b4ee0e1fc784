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
	r := jsonReader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(s.data), jsontext.AllowInvalidUTF8(true)), data: s.data, line: 1}
	top, err := r.node()
	if err == nil {
		if _, end := r.ReadToken(); !errors.Is(end, io.EOF) {
			err = errors.New("more text follows the JSON value")
		}
	}
	if err != nil {
		s.fail(fmt.Errorf("%s:%d: not valid JSON: %w", s.name, r.line, cmp.Or(errors.Unwrap(err), err)))
	} else {
		s.top = top
	}
}

// A jsonReader turns JSON tokens into nodes. The YAML loader cannot do it, as it
// refuses the surrogate pairs that Python writes for an emoji.
type jsonReader struct {
	*jsontext.Decoder
	data         []byte
	offset, line int
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	if r.StackDepth() > jsonval.MaxDepth {
		return nil, fmt.Errorf("it is nested more than %d levels deep", jsonval.MaxDepth)
	}
	end := int(r.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.data[r.offset:end], []byte("\n")), end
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
		child, err := r.node()
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = r.ReadToken()
	return n, err
}
