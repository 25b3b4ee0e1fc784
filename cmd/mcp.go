package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/mcp"
	"github.com/retake/retake/internal/run/protocol"
	"github.com/retake/retake/internal/run/session"
)

func (a *app) mcpCommand() *cobra.Command {
	server := mcp.Server{Env: a.env, Stdin: a.stdin, Stdout: a.out.Writer, Stderr: a.err.Writer}
	c := &cobra.Command{
		Use:   "mcp [--name NAME] -- SERVER [ARG...]",
		Short: "Stand in for an MCP server's command, to record and replay it",
		Long: `Stand in for the command of an MCP server that talks on stdin and stdout.

Put it in front of the server's command, wherever your program names that. Under
"retake record" the server runs, and its messages are recorded. Under "retake replay"
it never starts. Outside retake it just runs.`,
		Example: `  retake mcp -- npx -y @modelcontextprotocol/server-filesystem .
  retake mcp --name tickets -- python server.py`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("give the server's command, as in `%s -- node server.js`", c.CommandPath())
			}
			server.Command = args
			code, err := server.Run()
			if _, isRefused := errors.AsType[*mcp.RefusedError](err); isRefused {
				return failf(exitRecording, "%w", err)
			}
			if err != nil {
				return err
			}
			return exitWith(code)
		},
	}
	c.Flags().SetInterspersed(false) // the server's flags are its own, even with no "--"
	c.Flags().StringVar(&server.Name, "name", "", "file the server's sessions under this `name`, whatever its command")
	return c
}

// sessionsMissed returns the error for a run in which clients departed from two-way sessions.
func (a *app) sessionsMissed(o *wrapOptions, tally session.Tally) error {
	if tally.FirstMiss != nil && tally.FirstMiss.IsPinned {
		return failf(exitRecording, "a test departed from a session that others were recorded with; record all the tests that share it in one run")
	}
	return failf(exitRecording, "%s departed from the recordings. A session is recorded whole, so --missing cannot mend one; run: %s",
		plain.Count(tally.InSessions, "two-way session"), a.recordLine(o, protocol.Record))
}
