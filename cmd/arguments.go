package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// addPairs adds a flag's name=value arguments to a map, making the map if need be. A lone
// @file holds an object of such pairs. form shows how to write one; if it is empty, the value
// may be left out.
func addPairs[V any](into *map[string]V, flag, form string, arguments []string, read func(string) (V, error)) error {
	if len(arguments) > 0 && *into == nil {
		*into = map[string]V{}
	}
	var errs []error
	for _, argument := range arguments {
		pairs, err := readPairs(argument, form, read)
		if err != nil {
			name, _, _ := strings.Cut(argument, "=") // the value may be a secret
			errs = append(errs, fmt.Errorf("%s %s: %w", flag, plain.Brief(name, 40), err))
			continue
		}
		maps.Copy(*into, pairs)
	}
	return errors.Join(errs...)
}

// readPairs reads one argument for [addPairs].
func readPairs[V any](argument, form string, read func(string) (V, error)) (map[string]V, error) {
	name, text, hasValue := strings.Cut(argument, "=")
	switch {
	case hasValue && name != "":
		value, err := read(text)
		return map[string]V{name: value}, err
	case strings.HasPrefix(argument, "@"):
		text, err := textArgument(argument)
		if err != nil {
			return nil, err
		}
		var pairs map[string]V
		err = jsonval.Decode([]byte(text), &pairs)
		return pairs, err
	case name != "" && form == "":
		var none V
		return map[string]V{name: none}, nil
	}
	return nil, errors.New("write it as " + cmp.Or(form, "id or id=VALUE"))
}

// literalArgument returns an argument as it is, even if it starts with @.
func literalArgument(argument string) (string, error) { return argument, nil }

// textArgument returns an argument or, for @file, that file's text.
func textArgument(argument string) (string, error) {
	path, isFile := strings.CutPrefix(argument, "@")
	if !isFile {
		return argument, nil
	}
	text, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no file %s", path)
	}
	return strings.TrimRight(string(text), "\r\n"), err
}

// jsonArgument returns the value of an argument or an @file that is JSON.
func jsonArgument(argument string) (any, error) {
	text, err := textArgument(argument)
	if err != nil {
		return nil, err
	}
	return parseArgument(argument, text)
}

// rawJSONArgument is like [jsonArgument], but returns the JSON as it is written.
func rawJSONArgument(argument string) (jsontext.Value, error) {
	text, err := textArgument(argument)
	if err != nil {
		return nil, err
	}
	_, err = parseArgument(argument, text)
	return jsontext.Value(text), err
}

func parseArgument(argument, text string) (any, error) {
	v, err := jsonval.Parse([]byte(text))
	if err == nil {
		return v, nil
	}
	if path, isFile := strings.CutPrefix(argument, "@"); isFile {
		return nil, fmt.Errorf("%s is not JSON: %w", path, err)
	}
	return nil, fmt.Errorf(`not JSON: %w; text needs double quotes, as in '"text"', and a file an @`, err)
}

// orHere returns paths or, with none, the working folder.
func orHere(paths []string) []string {
	if len(paths) == 0 {
		return []string{"."}
	}
	return paths
}
