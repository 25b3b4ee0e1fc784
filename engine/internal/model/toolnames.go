package model

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/retake/retake/internal/storage/provider"
)

// toolNames maps each declared name that a provider would refuse, such as crm.lookup,
// to the one that it is sent as.
type toolNames map[string]string

var (
	notInToolName  = regexp.MustCompile(`[^a-zA-Z0-9_-]`)
	geminiToolName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_.:-]*$`)
	plainToolName  = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
)

func nameTools(tools []Tool, api provider.API) toolNames {
	const longest = 64
	pattern := plainToolName
	if api == provider.Gemini {
		pattern = geminiToolName
	}
	isValid := func(name string) bool { return len(name) <= longest && pattern.MatchString(name) }
	names, taken := toolNames{}, []string{}
	for _, tool := range tools {
		taken = append(taken, tool.Name)
	}
	for _, tool := range tools {
		if isValid(tool.Name) {
			continue
		}
		stem := notInToolName.ReplaceAllString(tool.Name, "_")
		stem = stem[:min(len(stem), 56)] // which leaves room for a prefix
		name := stem
		for n := 2; slices.Contains(taken, name) || !isValid(name); n++ {
			name = fmt.Sprintf("t%d_%s", n, stem)
		}
		names[tool.Name] = name
		taken = append(taken, name)
	}
	return names
}

func (names toolNames) sent(declared string) string { return cmp.Or(names[declared], declared) }

func (names toolNames) declared(sent string) string {
	for declared, name := range names {
		if name == sent {
			return declared
		}
	}
	return sent
}
