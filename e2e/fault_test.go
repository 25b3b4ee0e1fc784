package e2e

import (
	"regexp"
	"testing"
)

func TestSDKSeesEachFault(t *testing.T) {
	t.Parallel()
	client := []string{tool(t, "node"), nodeFile(t, "faults.mjs")}
	recorded := newProject(t)
	live := recorded.roundTrip(serve(t, models()), client...)

	errorLines := regexp.MustCompile(`(?m)^\w+Error.*\n`)

	// Request 1 is a plain call, and request 2 a stream. The client makes each again
	// after an error, and must then get the recorded reply.
	for fault, seen := range map[string]string{
		"1=429":       `^RateLimitError 429\n`,
		"1=500":       `^InternalServerError 500\n`,
		"1=timeout":   `^APIConnectionTimeoutError\n`,
		"1=reset":     `^APIConnectionError\n`,
		"1=cut":       `^TypeError terminated\n`,
		"2=cut":       `\nTypeError terminated\n`,
		"1=malformed": `^SyntaxError\n`,
		"2=malformed": `\nSyntaxError\n`,
	} {
		t.Run(fault, func(t *testing.T) {
			p := &project{t: t, dir: recorded.dir, binary: recorded.binary}
			r := p.replay(0, append([]string{"--fault", fault}, client...)...).prints(seen)
			r.stdout = errorLines.ReplaceAllString(r.stdout, "")
			r.same(live)
		})
	}
	recorded.replay(2, append([]string{"--fault", "3=429"}, client...)...).says("--fault 3 was never reached")
}
