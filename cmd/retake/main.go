// Retake records what models and services really said, and replays it offline.
// Run "retake help" for its commands.
package main

import (
	"io"
	"log"
	"os"

	"github.com/retake/retake/cmd"
	"github.com/retake/retake/internal/heap"
)

func main() {
	// net/http logs the stray bytes of a faulty upstream there, unscrubbed.
	log.SetOutput(io.Discard)
	heap.Pace()
	os.Exit(cmd.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr))
}
