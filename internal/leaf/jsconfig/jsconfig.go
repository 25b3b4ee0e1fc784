// Package jsconfig makes small edits to a Node project's configuration files, and leaves
// the rest of their text as it is.
package jsconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
)

var (
	defaultExport = regexp.MustCompile(`(?m)^export default\s+`)
	exportedName  = regexp.MustCompile(`(?m)^export default ([\w$]+);?\s*\z`)
	declaration   = regexp.MustCompile(`(?m)^export default\s+(async\s+)?(function|class)\b`)
	moduleExports = regexp.MustCompile(`(?m)^module\.exports\s*=`)
	// firstImport matches the comments that must stay on top, if an import follows them.
	firstImport = regexp.MustCompile(`\A((?:\s|//.*\n|#!.*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*)import\s`)
	indentation = regexp.MustCompile(`\n([ \t]+)"`)
)

// Wrap passes what a module exports through a function of another module. It reports
// false if the text does not show plainly where the export is.
func Wrap(source, function, module string) (string, bool) {
	const name = "ownConfig"
	exports, isCommonJS := len(defaultExport.FindAllString(source, -1)), moduleExports.MatchString(source)
	switch {
	case strings.Contains(source, function) || strings.Contains(source, name):
		return "", false
	case isCommonJS && exports == 0:
		return appendLine(source, fmt.Sprintf("module.exports = require(%q).%s(module.exports);", module, function)), true
	case isCommonJS || exports != 1 || declaration.MatchString(source):
		return "", false
	}

	exported := name
	if at := exportedName.FindStringSubmatchIndex(source); at != nil {
		source, exported = source[:at[0]], source[at[2]:at[3]]
	} else {
		source = defaultExport.ReplaceAllLiteralString(source, "const "+name+" = ")
	}
	importLine := fmt.Sprintf("import { %s } from %q;", function, module)
	if at := firstImport.FindStringSubmatchIndex(source); at != nil {
		source = source[:at[3]] + importLine + lineEnd(source) + source[at[3]:]
	} else {
		source = appendLine(source, importLine)
	}
	return appendLine(source, fmt.Sprintf("export default %s(%s);", function, exported)), true
}

func appendLine(source, line string) string {
	end := lineEnd(source)
	return strings.TrimRight(source, "\r\n") + end + end + line + end
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// Set gives a member of a JSON document a string, and makes the objects on the way to it.
// The document must be valid, and whatever it holds on that way must be an object.
func Set(document, value string, path ...string) string {
	indent := "  "
	if found := indentation.FindStringSubmatch(document); found != nil {
		indent = found[1]
	}
	start := strings.Index(document, "{")
	end := strings.LastIndex(document, "}") + 1
	return document[:start] + set(document[start:end], value, path, lineEnd(document), indent) + document[end:]
}

// set edits one object. newline starts the line of its closing brace.
func set(object, value string, path []string, newline, indent string) string {
	member := gjson.Get(object, gjson.Escape(path[0]))
	raw := quote(value)
	if len(path) > 1 {
		raw = set(cmp.Or(member.Raw, "{}"), value, path[1:], newline+indent, indent)
	}
	if member.Exists() {
		return object[:member.Index] + raw + object[member.Index+len(member.Raw):]
	}
	members := strings.TrimRight(strings.TrimSuffix(object, "}"), " \t\r\n")
	if members != "{" {
		members += ","
	}
	return members + newline + indent + quote(path[0]) + ": " + raw + newline + "}"
}

func quote(text string) string { return string(jsonval.Compact(text)) }
