package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/lists"
)

// encode writes a manifest so that git's union merge of two is still JSON: each member
// has one line, and the version, which both sides share, is the one with no comma.
func (m Manifest) encode() []byte {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(jsonval.Compact(m), &members) // a struct is always an object
	delete(members, "version")
	text := []byte("{\n")
	for _, name := range slices.Sorted(maps.Keys(members)) {
		text = fmt.Appendf(text, "  %q:", name)
		for line := range bytes.Lines(jsonval.Indent(members[name])) {
			text = fmt.Appendf(text, " %s", bytes.TrimSpace(line))
		}
		text = append(text, ",\n"...)
	}
	return fmt.Appendf(text, "  \"version\": %d\n}\n", m.Version)
}

// decodeManifest reads a manifest, and joins the members that a union merge has repeated.
func decodeManifest(data []byte, into *Manifest) error {
	repeated := struct {
		*Manifest
		Variables nameList `json:"variables"`
		Quoted    nameList `json:"quoted"`
	}{Manifest: into}
	if err := json.Unmarshal(data, &repeated); err != nil {
		return err
	}
	into.Variables, into.Quoted = repeated.Variables, repeated.Quoted
	return nil
}

// A nameList grows each time that it is decoded into, as a map does.
type nameList []string

func (list *nameList) UnmarshalJSON(data []byte) error {
	var more []string
	err := json.Unmarshal(data, &more)
	*list = lists.Union(*list, more...)
	slices.Sort(*list)
	return err
}
