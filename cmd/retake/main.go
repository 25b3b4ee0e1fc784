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

	// By default the collector runs when the heap has doubled. That wastes memory beside a huge
	// body, and time in a usual run, whose heap is tiny. Here it runs when the heap has grown by
	// a quarter, and the ballast makes that at least 16 MB. Pages never touched cost no memory.
	ballast := make([]byte, 64<<20)
	debug.SetGCPercent(25)
	code := cmd.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
