package engine

import (
	"bytes"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/engine/internal/spec"
	"github.com/retake/retake/internal/storage/scrub"
)

// toolFiles holds the files that the commands of a run's tools name, as they were when the
// run began. Their checksums are part of a fixture's input, so that an edit makes it stale.
type toolFiles struct {
	// byTool holds each tool's files, by their paths from its folder.
	byTool map[*spec.Declaration]map[string]toolFile
	// missing returns the program that a tool lacks, or "". It looks when first asked, since
	// an earlier step may build the program.
	missing map[*spec.Declaration]func() string
	// written names the files that a recording run has changed. They are the tools' state,
	// such as a log or a database, and do not count.
	written []string
}

type toolFile struct {
	path string
	// checksum is a number, which no scrubber or mask takes for a key or an id.
	checksum int
	info     os.FileInfo
}

// findToolFiles reads the files of the tools that the workflow and its children use.
func (w *Workflow) findToolFiles(written []string) *toolFiles {
	f := &toolFiles{byTool: map[*spec.Declaration]map[string]toolFile{}, missing: map[*spec.Declaration]func() string{}, written: written}
	for _, step := range w.Steps() {
		for _, name := range toolsOf(step.task) {
			dir := step.workflow.project.settings.Dir
			if tool := step.workflow.tool(name.Text); f.byTool[tool] == nil {
				f.byTool[tool] = readToolFiles(tool.Command, dir)
				f.missing[tool] = sync.OnceValue(func() string { return missingProgram(tool.Command, dir) })
			}
		}
	}
	return f
}

func readToolFiles(command spec.Command, dir string) map[string]toolFile {
	found := map[string]toolFile{}
	words, _ := wordsOf(command, nil) // a declared command has no expressions
	candidates := namesIn(words)
	for path := range scriptsOf(words, dir) {
		if name, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(name) {
			candidates = append(candidates, name)
		}
	}
	for _, name := range candidates {
		name = filepath.ToSlash(filepath.Clean(name))
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Size() > MaxOutput || isOfMachine(name) {
			continue
		}
		// What is compiled differs from one machine to the next.
		if content, err := os.ReadFile(path); err == nil && !bytes.Contains(content, []byte{0}) {
			found[name] = toolFile{path, int(crc32.ChecksumIEEE(withoutReturns(content))), info}
		}
	}
	return found
}

// isOfMachine reports whether a file is likely to differ between checkouts of one project:
// it is installed, or holds settings or keys.
func isOfMachine(name string) bool {
	isInstalled := func(part string) bool { return slices.Contains([]string{"node_modules", ".venv", "venv"}, part) }
	base, extension := filepath.Base(name), filepath.Ext(name)
	holdsKeys := strings.HasPrefix(base, ".") || slices.Contains([]string{".env", ".pem", ".key"}, extension) || scrub.IsCredentialVariable(strings.TrimSuffix(base, extension))
	return filepath.IsAbs(name) || slices.ContainsFunc(strings.Split(name, "/"), isInstalled) || holdsKeys && !hasScriptExtension(name)
}

// checksums returns what a fixture holds of a tool's files.
func (f *toolFiles) checksums(tool *spec.Declaration) map[string]any {
	checksums := map[string]any{}
	for name, file := range f.byTool[tool] {
		if !slices.Contains(f.written, name) {
			checksums[name] = file.checksum
		}
	}
	return checksums
}

// allWritten returns the files that this run or an earlier one has changed. A script is not
// among them, even if it was edited during the run.
func (f *toolFiles) allWritten() []string {
	written := slices.Clone(f.written)
	for _, files := range f.byTool {
		for name, file := range files {
			now, err := os.Stat(file.path)
			if (err != nil || now.Size() != file.info.Size() || !now.ModTime().Equal(file.info.ModTime())) && !isScript(file.path) {
				written = append(written, name)
			}
		}
	}
	slices.Sort(written)
	return slices.Compact(written)
}
