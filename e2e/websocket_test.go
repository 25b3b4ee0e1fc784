package e2e

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

func TestOpenAIWebSockets(t *testing.T) {
	t.Parallel()
	inPython := []string{python(t, "openai", "websockets"), abs(t, "testdata", "sockets.py")}
	inNode := []string{nodeWhere(t, "major >= 22"), nodeFile(t, "sockets.mjs")}
	for name, client := range map[string][]string{
		"python realtime": inPython, "python responses": inPython,
		"node realtime": inNode, "node responses": inNode, "node browser": inNode,
	} {
		for _, way := range []string{"CONNECT", "route"} {
			t.Run(name+" "+way, func(t *testing.T) {
				t.Parallel()
				command := append(slices.Clip(client), strings.Fields(name)[1])
				var flags []string
				if way == "route" {
					flags = []string{"--route", "OPENAI_BASE_URL=https://openai.models.test/v1"}
				}
				p, u := newProject(t), serve(t, talkingModel())
				live := p.record(u, slices.Concat(flags, command, []string{"1000"})...).
					prints(`^(heard 9000 bytes, \w+\n)?get_weather {"city":"Oslo"}\nIt is sunny. Your key is KEY.\n$`)
				u.Close()
				for path, content := range p.files(".") {
					if strings.Contains(content, "0123456789") {
						t.Errorf("%s holds a piece of the key:\n%s", path, content)
					}
				}
				// The audio now comes in pieces of another size.
				p.replay(0, slices.Concat([]string{"--fail-unused", "--all"}, command, []string{"700"})...).same(live)
				p.retake(0, nil, "show", "cassettes").
					prints(`(?s)2 model calls.*Be brief.*(9.0 kB of audio.*heard 9000|Weather in Oslo).*calls get_weather.*get_weather returns.*It is sunny`)
			})
		}
	}
}

func TestDiffAndViewReadARealtimeSessionAsAConversation(t *testing.T) {
	t.Parallel()
	p, u := newProject(t), serve(t, talkingModel())
	command := []string{nodeWhere(t, "major >= 22"), nodeFile(t, "sockets.mjs"), "realtime", "1000"}
	p.record(u, command...)
	p.record(u, append([]string{"--cassettes", "again"}, command...)...)
	p.retake(0, nil, "diff", "cassettes", "again").says(`no differences`) // though all the ids are new

	for path, content := range p.files("again") {
		p.write("again/"+path, strings.ReplaceAll(content, "It is ", "It was "))
	}
	p.retake(1, nil, "diff", "cassettes", "again").prints(`(?s)#2 .*It is sunny.*It {\+was\+} sunny`)

	p.retake(0, nil, "view", "cassettes", "--out", "page.html")
	page := p.files(".")["page.html"]
	if silence := strings.Repeat("A", 800); !strings.Contains(page, "kB of audio") || strings.Contains(page, silence) {
		t.Errorf("the page does not name the audio, or prints it:\n%s", page)
	}
}

// echoSocket answers each message with a fresh word, but "hush" not at all. It drops the connection
// at "drop", and closes it at "close".
func echoSocket(sessions *atomic.Int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sessions.Add(1)
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // the client may have hung up
		for kind, data, err := conn.Read(r.Context()); err == nil && string(data) != "drop"; kind, data, err = conn.Read(r.Context()) {
			switch string(data) { // after an error the next read fails too
			case "hush":
			case "close":
				_ = conn.Close(4001, "enough")
			default:
				_ = conn.Write(r.Context(), kind, append(data, " "+rand.Text()...))
			}
		}
	})
}

// talker returns a function that makes the command line of talk.py.
func talker(t *testing.T) func(words string) []string {
	t.Helper()
	program := []string{python(t, "websockets"), abs(t, "testdata", "talk.py")}
	return func(words string) []string { return slices.Concat(program, strings.Fields(words)) }
}

func TestAClientThatDepartsFromItsSessionIsAMiss(t *testing.T) {
	t.Parallel()
	p, talk := newProject(t), talker(t)
	p.roundTrip(serve(t, echoSocket(new(atomic.Int64))), talk("one ? hush two ?")...)
	for words, report := range map[string]string{
		"one ? hush three ?":        `(?s)message 3 differs from the recording.*recorded: "?two.*now: +"?three`,
		"one ? two ?":               `message 2 was recorded later, so one has been skipped`,
		"one ? hush two ? more ?":   `message 4 was never recorded`,
		"one ?":                     `(?s)ended before it had sent all that was recorded.*recorded: hush`,
		"one ? !":                   `ended before it had sent all that was recorded`,
		"one ? hush two ? ?":        `seems to wait for a message that was never recorded`,
		"one ? hush ? is too early": `(?s)has not sent the next message that was recorded.*recorded: two`,
	} {
		patience := "1m"
		if strings.Contains(words, "? ?") || strings.Contains(words, "hush ?") {
			patience = "5s"
		}
		p.write("retake.yaml", "patience: "+patience)
		p.replay(5, talk(words)...).prints(`^one \w+\n`).says(report).says(`0 hits, 1 miss`)
	}
}

func TestEitherSideMayDropItsSession(t *testing.T) {
	t.Parallel()
	talk := talker(t)
	for words, output := range map[string]string{
		"drop ?":        `^closed: without a word\n$`,
		"one ? drop ?":  `^one \w+\nclosed: without a word\n$`,
		"one ? close ?": `^one \w+\nclosed: 4001 .*enough\n$`,
		"!":             `^$`,
		"one ? two !":   `^one \w+\n$`,
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			newProject(t).roundTrip(serve(t, echoSocket(new(atomic.Int64))), talk(words)...).prints(output)
		})
	}
}

func TestMissingNeverContinuesAReplayedSession(t *testing.T) {
	t.Parallel()
	var sessions atomic.Int64
	p, u, talk := newProject(t), serve(t, echoSocket(&sessions)), talker(t)
	live := p.record(u, talk("one ?")...)
	before := p.files("cassettes")

	p.record(u, append([]string{"--missing"}, talk("one ?")...)...).same(live)
	p.retake(5, u.env(), slices.Concat([]string{"record", "--missing"}, u.flags(), talk("one ? two ?"))...).
		says(`nothing was sent to it, and the recording is unchanged`).
		says(`--missing cannot mend one; run: retake record`)
	if n := sessions.Load(); n != 1 {
		t.Errorf("the server has had %d sessions, want only the first", n)
	}
	if after := p.files("cassettes"); !maps.Equal(after, before) {
		t.Errorf("the recordings have changed from %v to %v", before, after)
	}
}

func TestALongSession(t *testing.T) {
	t.Parallel()
	const client = `const socket = new WebSocket("wss://api.shop.test/talk"), hash = require("node:crypto").createHash("sha1");
		let sent = 0, heard = 0;
		socket.onopen = () => { while (sent < 100) socket.send("message " + sent++) };
		socket.onmessage = ({ data }) => {
			hash.update(data);
			if (sent < 50000) socket.send("message " + sent++);
			if (++heard === 50000) socket.close();
		};
		socket.onclose = () => console.log(sent + heard, hash.digest("hex"));`
	p, u, node := newProject(t), serve(t, echoSocket(new(atomic.Int64))), nodeWhere(t, "major >= 22")
	p.write("retake.yaml", "max_body: 1MiB")
	p.retake(1, u.env(), slices.Concat([]string{"record"}, u.flags(), []string{node, "-e", client})...).
		prints(`^100000 `).says(`the session is larger than the limit of 4.0 MiB`)
	p.write("retake.yaml", "")
	p.roundTrip(u, node, "-e", client).prints(`^100000 `)
}

func TestSessionsBelongToTheirTestsAndSteps(t *testing.T) {
	t.Parallel()
	p, u := installWheel(t, "websockets").project(t, "python-sessions"), serve(t, echoSocket(new(atomic.Int64)))
	pytest := func(args ...string) []string {
		return append([]string{"--"}, p.pytestCommand(append(args, "-s")...)...)
	}
	live := p.record(u, pytest()...).prints(`(?s)second: hello .*4 passed`)
	u.Close()
	p.remove("desk.sh")

	// The tests say the same, so only its scope gives the second one its own answers.
	answers := regexp.MustCompile(`second: .*`).FindString(live.stdout)
	p.replay(0, append([]string{"--fail-unused"}, pytest("-k", "second")...)...).prints(`(?m)^` + regexp.QuoteMeta(answers) + `$`)
	for _, item := range []string{"lamp", "chair"} { // each without the other's call to their shared server
		p.replay(0, pytest("-k", item)...).prints(`1 passed`)
	}
	p.retake(5, []string{"QUIET=1"}, append([]string{"replay"}, pytest("-k", "first")...)...).says(`1 miss`)
	p.retake(0, nil, "show", "cassettes").prints(`(?s)second.*greet.*hello \w+`)
	p.retake(5, []string{"GREETING=hi"}, append([]string{"replay"}, pytest("-k", "second")...)...).
		prints(`(?s)message 1 differs.*second\] » greet.1.*1 failed`)
}

func TestPingsFragmentsAndCompression(t *testing.T) {
	t.Parallel()
	const client = `import hashlib, websockets.sync.client as ws
with ws.connect("wss://api.shop.test/talk", max_size=None) as socket:
    assert socket.ping().wait(120)
    socket.send(bytes([n]) * 100_000 for n in range(30))
    print(hashlib.sha1(answer := socket.recv()).hexdigest(), len(answer))`
	pinged := make(chan struct{}, 1)
	server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
			CompressionMode: websocket.CompressionContextTakeover,
			OnPingReceived: func(context.Context, []byte) bool {
				select {
				case pinged <- struct{}{}:
				default:
				}
				return true
			},
		})
		if err != nil {
			return
		}
		conn.SetReadLimit(-1)
		_, data, _ := conn.Read(r.Context()) // the answer's length shows an error
		closed := conn.CloseRead(r.Context())
		select {
		case <-pinged: // as a server does that hangs up on a client that never pings
			_ = conn.Write(closed, websocket.MessageBinary, append(data, rand.Text()[:5]...)) // the client reports it
			<-closed.Done()
		case <-closed.Done():
		}
	})
	newProject(t).roundTrip(serve(t, server), python(t, "websockets"), "-c", client).prints(` 3000005\n$`)
}

func TestTheGuardCatchesWebSockets(t *testing.T) {
	t.Parallel()
	isolated(t, func() {
		const client = `import sys, websockets.sync.client as ws
with ws.connect(sys.argv[1], proxy=None) as socket: socket.send("hello"); print(socket.recv())`
		n := newInternet(t, echoSocket(new(atomic.Int64)))
		for _, url := range []string{"ws://api.shop.test/talk", "wss://api.shop.test/talk"} {
			n.roundTrip(newProject(t), python(t, "websockets"), "-c", client, url).prints(`^hello \w+\n$`)
		}
	})
}
