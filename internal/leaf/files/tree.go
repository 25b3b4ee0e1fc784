package files

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is one that was named, or found in a folder that was.
type File struct {
	Path string
	// Rel is its path in the folder that was named, or else its base name.
	Rel   string
	Named bool
}

// List returns the files at paths and under them, each once, with a folder's in
// lexical order. Inside a folder it passes over hidden names and node_modules,
// and follows only the links that lead to files.
func List(paths []string) (files []File, err error) {
	seen := map[string]bool{}
	add := func(file File) {
		if abs := absolute(file.Path); !seen[abs] {
			seen[abs] = true
			files = append(files, file)
		}
	}
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			add(File{root, filepath.Base(root), true})
			continue
		}
		err = Walk(root, nil, func(rel string) {
			path := filepath.Join(root, rel)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				add(File{Path: path, Rel: rel})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Walk calls visit with the relative path of everything under root but its folders,
// in lexical order. It passes over hidden names, node_modules and the folders that
// skip, which may be nil, is true of.
func Walk(root string, skip func(rel string) bool, visit func(rel string)) error {
	return fs.WalkDir(os.DirFS(root), ".", func(rel string, entry fs.DirEntry, err error) error {
		if err != nil || rel == "." {
			return err
		}
		rel = filepath.FromSlash(rel)
		isHidden := entry.Name()[0] == '.' || entry.Name() == "node_modules"
		switch {
		case entry.IsDir() && (isHidden || skip != nil && skip(rel)):
			return fs.SkipDir
		case !entry.IsDir() && !isHidden:
			visit(rel)
		}
		return nil
	})
}

// Within reports whether path is dir or lies under it, going by their names.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(absolute(dir), absolute(path))
	return err == nil && filepath.IsLocal(rel)
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path // the working folder is gone, so reading it fails anyway
}

// NotFoundf returns an error with a message of its own that is an [fs.ErrNotExist].
func NotFoundf(format string, args ...any) error { return notFoundError(fmt.Sprintf(format, args...)) }

type notFoundError string

func (e notFoundError) Error() string      { return string(e) }
func (notFoundError) Is(target error) bool { return target == fs.ErrNotExist }
