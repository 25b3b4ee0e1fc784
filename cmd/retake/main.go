// Retake records what models and services really said, and replays it offline.
// Run "retake help" for its commands.
package main

import (
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/retake/retake/cmd"
)

func main() {
	// net/http logs the stray bytes of a faulty upstream there, unscrubbed.
	log.SetOutput(io.Discard)

	// By default the heap grows to twice what is in use: too much beside a huge body, and so
	// little in a usual run that it is collected all the time. With memory that counts as in use
	// but is never touched, it grows by 16 MB and a quarter instead.
	ballast := make([]byte, 64<<20)
	debug.SetGCPercent(25)
	code := cmd.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
