// Retake records what models and services really said, and replays it offline.
// Run "retake help" for its commands.
package main

import (
	"io"
	"log"
	"os"
	"runtime"

	"github.com/retake/retake/cmd"
)

func main() {
	// net/http logs the stray bytes of a faulty upstream there, unscrubbed.
	log.SetOutput(io.Discard)

	ballast := prepareHeap()
	code := cmd.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
