package expr

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/retake/retake/internal/leaf/files"
)

// An includedFile is what one call of file() reads. Its path is written out, so that the
// file can be checked and hashed with the workflow, and no value can lead to another one.
type includedFile struct {
	path   string
	text   string
	loaded bool
}

// includeFile rewrites a call of file().
func (r *rewriter) includeFile(n *ast.CallNode, args []ast.Node) ast.Node {
	if len(args) == 1 {
		if path, isLiteral := args[0].(*ast.StringNode); isLiteral {
			f := &includedFile{path: path.Value}
			r.program.files = append(r.program.files, f)
			return call(f.read)
		}
	}
	r.err = errors.New(`file takes one path that is written out, as in file("prompt.md"); to choose, write x ? file("a.md") : file("b.md")`)
	return n
}

func (f *includedFile) read() (string, error) {
	if !f.loaded {
		return "", errors.New("file() works only in a workflow file")
	}
	return f.text, nil
}

func (f *includedFile) load(dir string) error {
	if filepath.IsAbs(f.path) {
		return errors.New("write the path from the workflow's folder, so that it works on other machines")
	}
	path := filepath.Join(dir, filepath.FromSlash(f.path))
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("there is no file %s; the path starts from the workflow's folder", path)
	}
	text, err := files.ReadText(path)
	if err != nil {
		return err
	}
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8 text")
	}
	f.text, f.loaded = strings.ReplaceAll(string(text), "\r\n", "\n"), true // git may have changed its line ends
	return nil
}

// LoadFiles reads the files that the template names with file(), from dir, and returns
// their texts. It must be called before the template is evaluated.
func (t *Template) LoadFiles(dir string) (texts []string, _ error) {
	for _, p := range t.programs {
		for _, f := range p.files {
			if err := f.load(dir); err != nil {
				return nil, fmt.Errorf("file(%q): %w", f.path, err)
			}
			texts = append(texts, f.text)
		}
	}
	return texts, nil
}
