package cmd

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/config"
	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/staging"
	"github.com/retake/retake/internal/storage/store"
)

type importOptions struct {
	dir, scope                          string
	fill                                []string
	scopePerFile, replace, skipUnusable bool
}

func (a *app) importCommand() *cobra.Command {
	var o importOptions
	c := &cobra.Command{
		Use:   "import PATH...",
		Short: "Convert go-vcr, vcrpy, Ruby VCR, HAR and httprr recordings",
		Long: `Convert go-vcr, vcrpy, Ruby VCR, HAR and httprr recordings, without their secrets.

Each path is a file or a folder of them. If any cannot be read, nothing is
written. Replies are added to those that the cassettes hold, and importing the
same files again changes nothing.`,
		Example: `  retake import tests/vcr --cassettes cassettes
  retake import spec/fixtures/vcr --scope-per-file --fill '<AWS_REGION>=us-east-1'
  retake import session.har --skip-unusable`,
		RunE: func(_ *cobra.Command, paths []string) error { return a.importFiles(paths, &o) },
	}
	f := c.Flags()
	f.StringVar(&o.dir, "cassettes", "", "the cassette `folder` to add to (default: as for record)")
	f.StringVar(&o.scope, "scope", "", "the `name` of the sub-folder to add to")
	f.BoolVar(&o.scopePerFile, "scope-per-file", false, "give each file a scope, named after it")
	f.BoolVar(&o.replace, "replace", false, "replace the replies that the cassettes hold for the same requests")
	f.BoolVar(&o.skipUnusable, "skip-unusable", false, "leave out, and list, HAR entries that cannot be replayed")
	f.StringArrayVar(&o.fill, "fill", nil, "put back a value that the other tool replaced, as `PLACEHOLDER=VALUE`")
	c.MarkFlagsMutuallyExclusive("scope", "scope-per-file")
	_ = c.MarkFlagDirname("cassettes") // the flag was defined just above
	return c
}

func (a *app) importFiles(paths []string, o *importOptions) error {
	if len(paths) == 0 {
		return usagef("name the files or folders to import, as in `retake import tests/vcr`")
	}
	o.dir = cmp.Or(o.dir, a.cassettesDir())
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	recordings, err := a.readRecordings(paths, o)
	if err != nil {
		return err
	}
	var exchanges []store.Imported
	opts := store.ImportOptions{Replace: o.replace, Progress: func(done, total int) { a.progress("saving %d of %d", done, total) }}
	for _, recording := range recordings {
		exchanges = append(exchanges, recording.Exchanges...)
		if recording.Manifest.Version > 0 {
			opts.Manifests = append(opts.Manifests, recording.Manifest)
		}
	}
	if err := a.fillPlaceholders(exchanges, o.fill); err != nil {
		return err
	}
	folder, err := store.OpenFolder(o.dir, policy)
	if err != nil {
		return failf(exitFailed, "%w", err)
	}
	summary, err := folder.Import(exchanges, opts)
	switch {
	case err != nil && summary.Exchanges == 0:
		return usagef("%w; nothing was imported", err)
	case err != nil:
		return failf(exitFailed, "%w; the cassettes that were there are as they were", err)
	}
	changed := "extended"
	if o.replace {
		changed = "replaced"
	}
	a.print(plain.Normal, "imported %s from %s into %s: %d new, %d %s, %d unchanged", plain.Count(summary.Exchanges, "exchange"),
		plain.Count(len(recordings), "file"), o.dir, summary.New, summary.Replaced, changed, summary.Unchanged)
	if n := len(summary.Ambiguous); n > 0 {
		a.log.Warn().Msgf("equal requests have different replies from different sources, which replay in order (%s, such as %s); --scope-per-file keeps files apart, and --replace drops what the cassettes held",
			plain.Count(n, "request"), folder.Path(summary.Ambiguous[0]))
	}
	summary.Ambiguous = nil
	a.warnOfTake(folder, summary)
	return nil
}

// readRecordings reads every file before anything is written, and reports each
// one that is at fault.
func (a *app) readRecordings(paths []string, o *importOptions) (recordings []*convert.Recording, err error) {
	found, err := importable(paths, o.dir)
	if err != nil {
		return nil, err
	}
	faulty := 0
	for i, file := range found {
		a.progress("reading %d of %d: %s", i+1, len(found), file.Path)
		recording, err := convert.ReadFile(file.Path)
		switch {
		case errors.Is(err, convert.ErrUnknownFormat) && !file.Named && !hasRecordingExtension(file.Path):
			a.say(plain.Faint, "retake: skipped %s, which is no recording", file.Path)
			continue
		case err != nil:
			a.say(plain.Bad, "%v", err)
			faulty++
			continue
		case len(recording.Unusable) > 0 && !o.skipUnusable:
			a.say(plain.Bad, "%v; save the archive with its content, or leave out such entries (%d) with --skip-unusable", recording.Unusable[0], len(recording.Unusable))
			faulty++
			continue
		}
		for _, why := range recording.Unusable {
			a.say(plain.Warning, "retake: skipped %v", why)
		}
		a.log.Debug().Msgf("%s: %s, %s", file.Path, recording.Format, plain.Count(len(recording.Exchanges), "exchange"))
		for i, e := range recording.Exchanges {
			recording.Exchanges[i].Scope = cmp.Or(o.scopeFor(file), e.Scope)
		}
		recordings = append(recordings, recording)
	}
	switch {
	case faulty > 0:
		return nil, usagef("nothing was imported, because %s could not be read; mend or leave out what is named above", plain.Count(faulty, "file"))
	case len(recordings) == 0:
		return nil, failf(exitNotFound, "there is no recording in %s; name the folder that holds the other tool's files", strings.Join(paths, " or "))
	}
	return recordings, nil
}

// scopeFor returns the scope that the flags give to what a file holds, or "".
func (o *importOptions) scopeFor(file files.File) string {
	if !o.scopePerFile {
		return o.scope
	}
	name := strings.TrimSuffix(filepath.ToSlash(file.Rel), ".gz")
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// importable lists the files under paths, other than retake's own.
func importable(paths []string, into string) ([]files.File, error) {
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, failf(exitNotFound, "there is no file or folder %s to import", path)
		}
		if files.Within(into, path) {
			return nil, usagef("%s is in the cassette folder %s, where replay would read it too; move it out, or choose another folder with --cassettes", path, into)
		}
	}
	found, err := files.List(paths)
	return slices.DeleteFunc(found, func(file files.File) bool {
		base := filepath.Base(file.Path)
		_, isPiece := staging.SharedBy(filepath.ToSlash(file.Path))
		return !file.Named && (files.Within(into, file.Path) || isPiece || store.IsManifest(base) || base == config.FileName)
	}), err
}

func hasRecordingExtension(path string) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
	return slices.Contains([]string{".yaml", ".yml", ".json", ".har", ".httprr", ".zz"}, extension)
}

// fillPlaceholders applies --fill, and warns of a URL that no client could ask for.
func (a *app) fillPlaceholders(exchanges []store.Imported, flags []string) error {
	for _, flag := range flags {
		placeholder, value, ok := strings.Cut(flag, "=")
		if !ok || placeholder == "" {
			return usagef("--fill takes PLACEHOLDER=VALUE, such as '<AWS_REGION>=us-east-1'")
		}
		convert.Fill(exchanges, placeholder, value)
	}
	for _, e := range exchanges {
		address, _, _ := strings.Cut(a.scrubber.Load().URL(e.Request.URL), "?")
		if u, err := url.Parse(address); err != nil || u.Host == "" || strings.Contains(address, "<") {
			a.log.Warn().Msgf("no request will match %s as it stands; put back its real value with --fill PLACEHOLDER=VALUE", address)
		}
	}
	return nil
}
