package cmd

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/fixtures"
	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/store"
)

func (a *app) exportCommand() *cobra.Command {
	var har, goVCR string
	c := &cobra.Command{
		Use:   "export [FOLDER] --har FILE | --go-vcr FILE",
		Short: "Write recordings as an HTTP Archive or a go-vcr cassette",
		Long: `Write a cassette folder, or the traffic of a fixtures folder, as one HTTP Archive.

A browser's network panel opens it, and "retake import" reads it back. Or write one go-vcr
cassette, whose requests are whole where retake's own files share their long parts.`,
		Example: `  retake export cassettes --har traffic.har
  retake export cassettes --go-vcr all.yaml
  retake export fixtures --har - | jq '.log.entries[].request.url'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := a.cassettesDir()
			if len(args) > 0 {
				dir = args[0]
			}
			if goVCR != "" {
				return a.export(dir, goVCR, (*convert.Archive).WriteGoVCR)
			}
			return a.export(dir, har, func(archive *convert.Archive, w io.Writer) error { return archive.WriteHAR(w, version()) })
		},
	}
	c.Flags().StringVar(&har, "har", "", "the HTTP Archive `file` to write, or - for stdout")
	c.Flags().StringVar(&goVCR, "go-vcr", "", "the go-vcr `file` to write, or - for stdout")
	c.MarkFlagsMutuallyExclusive("har", "go-vcr")
	return c
}

func (a *app) export(dir, file string, write func(*convert.Archive, io.Writer) error) error {
	if file == "" {
		return usagef("name the archive to write, as in `%s`", plain.Command("retake", "export", dir, "--har", "traffic.har"))
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return failf(exitNotFound, "there is no folder %s; name one that was recorded into", dir)
	}
	if files.Within(dir, file) && isReadByReplay(file) {
		return usagef("%s is among the recordings in %s, where it could replace one or be read as one; name a file elsewhere", file, dir)
	}
	_, policy, err := a.settings()
	if err != nil {
		return err
	}
	folder, err := store.OpenFolder(dir, policy)
	if err != nil {
		return failf(exitFailed, "%w", err)
	}
	if keepsTrafficBelow(dir) {
		folder = folder.Sub(fixtures.CassettesDir)
	}
	archive, err := convert.NewArchive(folder)
	switch {
	case err != nil:
		return err
	case archive.Len() == 0:
		return failf(exitNotFound, "%s holds no cassettes; name a folder that was recorded into", dir)
	case file == "-":
		return write(archive, a.out)
	}
	if err := files.WriteFrom(file, func(w io.Writer) error { return write(archive, w) }); err != nil {
		return failf(exitFailed, "%w; choose another file", err)
	}
	a.print(plain.Normal, "exported %s to %s", plain.Count(archive.Len(), "exchange"), file)
	return nil
}

// keepsTrafficBelow reports whether dir is a fixtures folder, as opposed to one of cassettes.
func keepsTrafficBelow(dir string) bool {
	folder, err := fixtures.Open(dir, nil)
	if err != nil {
		return false
	}
	traffic, _ := folder.ListTraffic() // what cannot be read is reported when it is exported
	return len(traffic) > 0
}

// isReadByReplay reports whether a file in a folder of recordings could pass for one of them.
func isReadByReplay(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
}
