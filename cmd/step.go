package cmd

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/files"
	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/run/stepdir"
	"github.com/retake/retake/internal/storage/scrub"
)

// exitSuspended is the code of `step suspend` with nothing to resume with yet. It
// is sysexits' "try again later".
const exitSuspended = 75

func (a *app) stepCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "step", Short: "For code steps: do something once, suspend, or keep artefacts",
		Example: `  retake step once send-mail -- ./send.sh "$TO"`,
		RunE:    chooseSubcommand,
	}
	artefact := &cobra.Command{
		Use: "artefact", Aliases: []string{"artifact"}, Short: "Keep a file in the run's --artefacts-dir, or read it back",
		Example: "  retake step artefact put report.md < report.md",
		RunE:    chooseSubcommand,
	}
	artefact.AddCommand(&cobra.Command{
		Use: "put NAME [FILE]", Short: "Keep a file, or stdin, under a name",
		Example: "  retake step artefact put report.md out/report.md",
		Args:    cobra.RangeArgs(1, 2),
		RunE:    func(_ *cobra.Command, args []string) error { return a.putArtefact(args[0], args[1:]) },
	}, &cobra.Command{
		Use: "get NAME", Short: "Print an artefact",
		Example: "  retake step artefact get report.md | wc -w",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.getArtefact(args[0]) },
	})
	c.AddCommand(&cobra.Command{
		Use:   "once KEY -- COMMAND [ARG...]",
		Short: "Run a command unless this step already has, in any attempt or resumed run",
		Long: `Run a command and keep what it prints. When the same step asks again with the same
key, in a later attempt or under --from-run, print that instead. A command that
fails is not kept. --record saves the result, and --fixtures serves it.`,
		Example: `  id=$(retake step once charge -- ./charge.sh "$AMOUNT")`,
		Args:    cobra.MinimumNArgs(2),
		RunE:    func(_ *cobra.Command, args []string) error { return a.once(args[0], args[1:]) },
	}, &cobra.Command{
		Use:   "suspend [JSON]",
		Short: "Print the data that this step is resumed with, or suspend it",
		Long: `Print the data from --resume or the prompt. With none yet, save the JSON and exit 75.
The step should then exit too; it starts again from the top once there is data, and
finds what it saved in RETAKE_SUSPENDED.`,
		Example: `  answer=$(retake step suspend '{"need":"address"}') || exit`,
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.suspend(args) },
	}, artefact)
	return c
}

func (a *app) stepDir() (stepdir.Dir, error) {
	dir := a.env.Get(stepdir.Variable)
	if dir == "" {
		return "", usagef("`retake step` works only inside a code step that `retake run` has started")
	}
	return stepdir.Dir(dir), nil
}

func (a *app) once(key string, command []string) error {
	dir, err := a.stepDir()
	if err != nil {
		return err
	}
	program := exec.Command(command[0], command[1:]...)
	program.Stdin, program.Stderr = a.stdin, a.err.Writer
	effect, err := dir.Once(key, program)
	if err != nil {
		return err
	}
	if strings.Contains(effect.Output, scrub.Marker) {
		a.log.Warn().Msgf("once %s is not repeated, and a secret in what it printed was not kept", key)
	}
	a.write(a.out, effect.Output) // it is the step's data, not a report
	return exitWith(effect.Exit)
}

func (a *app) suspend(args []string) (err error) {
	var saved stepdir.Data
	if len(args) > 0 {
		if saved.Value, err = jsonArgument(args[0]); err != nil {
			return usagef("what the step saves: %w", err)
		}
	}
	dir, err := a.stepDir()
	if err != nil {
		return err
	}
	var resume *stepdir.Data
	err = dir.Update(func(s *stepdir.State) {
		resume = s.Resume
		if resume == nil {
			s.Suspended = &saved
		}
	})
	if err != nil {
		return err
	}
	if resume == nil {
		return exitWith(exitSuspended)
	}
	a.write(a.out, string(jsonval.Compact(resume.Value))+"\n")
	return nil
}

// artefactPath returns where an artefact is kept.
func (a *app) artefactPath(name string) (string, error) {
	if _, err := a.stepDir(); err != nil {
		return "", err
	}
	switch dir := a.env.Get(stepdir.ArtefactsVariable); {
	case dir == "":
		return "", usagef("this run has nowhere to keep artefacts; pass --artefacts-dir DIR")
	case !filepath.IsLocal(name):
		return "", usagef("the artefact name %q leads out of its folder; use a relative one with no ..", name)
	default:
		return filepath.Join(dir, name), nil
	}
}

func (a *app) putArtefact(name string, paths []string) error {
	path, err := a.artefactPath(name)
	if err != nil {
		return err
	}
	var content []byte
	if len(paths) > 0 {
		content, err = os.ReadFile(paths[0])
	} else {
		content, err = io.ReadAll(a.stdin)
	}
	if err != nil {
		return err
	}
	return files.Write(path, content)
}

func (a *app) getArtefact(name string) error {
	path, err := a.artefactPath(name)
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return failf(exitNotFound, "there is no artefact %q; put it in a step that this one depends on", name)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(a.out.Writer, f)
	return err
}
