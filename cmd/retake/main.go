// Retake records what models and services really said, and replays it offline.
// Run "retake help" for its commands.
package main

import (
	"os"

	"github.com/retake/retake/cmd"
)

func main() {
	os.Exit(cmd.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr))
}
