package player

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/transcript"
)

// A dialogue is the recorded messages of one session, and how far its replay has come.
//
// A server's message is released once the client's messages before it have come. The one
// exception is the answer to a JSON-RPC call, which need not wait for other calls that it
// is independent of.
type dialogue struct {
	turns []turn
	// next is the first turn that is not done, and awaited the first such of the client's.
	next, awaited int
	// early counts the calls that came before their turn, and are not answered yet.
	early int
}

// A turn is one recorded message.
type turn struct {
	transcript.Message
	done bool
	rpc  *rpcTurn // nil unless it is JSON-RPC, or belongs to a call
}

// An rpcTurn is what more is known of a JSON-RPC message.
type rpcTurn struct {
	transcript.RPC
	// owner is the index of the client's call that the message is or belongs to, or -1.
	owner int
	// The rest is set for a client's call. answer is the index of its answer, or 0.
	answer int
	// live is the call as the client has made it now, if that differs.
	live    []byte
	isEarly bool
}

func newDialogue(messages []transcript.Message) *dialogue {
	d := &dialogue{turns: make([]turn, len(messages))}
	open, byToken := map[string]int{}, map[string]int{} // the client's calls that await their answers
	asked := map[string]int{}                           // the owners of the server's own calls
	for i, m := range messages {
		d.turns[i].Message = m
		envelope, isRPC := transcript.ReadRPC(m.Data)
		isLog := m.From == transcript.Server && len(open) == 1 // as a server may print while it works on a call
		if !m.HasData() || !isRPC && !isLog {
			continue
		}
		rpc := &rpcTurn{RPC: envelope, owner: -1}
		d.turns[i].rpc = rpc
		switch {
		case m.From == transcript.Client && rpc.IsCall():
			rpc.owner, open[rpc.ID], byToken[rpc.Token] = i, i, i
		case m.From == transcript.Client && rpc.IsAnswer():
			rpc.owner = lookUp(asked, rpc.ID)
		case m.From == transcript.Client:
		case rpc.IsAnswer():
			rpc.owner = lookUp(open, rpc.ID)
			delete(open, rpc.ID)
			if rpc.owner >= 0 {
				d.turns[rpc.owner].rpc.answer = i
			}
		case rpc.Token != "" && !rpc.IsCall():
			rpc.owner = lookUp(byToken, rpc.Token)
		case len(open) == 1:
			for _, call := range open {
				rpc.owner = call
			}
		}
		if m.From == transcript.Server && rpc.IsCall() {
			asked[rpc.ID] = rpc.owner
		}
	}
	d.advance()
	return d
}

func lookUp(indexes map[string]int, key string) int {
	if i, ok := indexes[key]; ok {
		return i
	}
	return -1
}

// advance moves next and awaited past what is done.
func (d *dialogue) advance() {
	for d.next < len(d.turns) && d.turns[d.next].done {
		d.next++
	}
	for d.awaited < len(d.turns) && (d.turns[d.awaited].done || d.turns[d.awaited].From != transcript.Client) {
		d.awaited++
	}
}

// expected returns the client's next message, or nil if it has no more.
func (d *dialogue) expected() *turn {
	if d.awaited == len(d.turns) {
		return nil
	}
	return &d.turns[d.awaited]
}

// reach is how far ahead of its turn a JSON-RPC message may come.
const reach = 4096

// candidates returns the turns that a live message may be, the earliest first.
func (d *dialogue) candidates(live transcript.Message) iter.Seq[int] {
	return func(yield func(int) bool) {
		envelope, isRPC := transcript.ReadRPC(live.Data)
		if !isRPC {
			if d.expected() != nil {
				yield(d.awaited)
			}
			return
		}
		for i := d.awaited; i < min(len(d.turns), d.awaited+reach); i++ {
			t := &d.turns[i]
			if t.done || t.From != transcript.Client {
				continue
			}
			if t.rpc == nil || t.rpc.Method == envelope.Method {
				if !yield(i) || t.rpc == nil {
					return
				}
			}
		}
	}
}

// take notes that the client has sent the message of a turn.
func (d *dialogue) take(i int, live transcript.Message) {
	t := &d.turns[i]
	t.done = true
	if t.rpc != nil && t.rpc.IsCall() {
		if !slices.Equal(live.Data, t.Data) {
			t.rpc.live = live.Data
		}
		if i > d.awaited && t.rpc.answer > 0 && !d.turns[t.rpc.answer].done {
			t.rpc.isEarly = true
			d.early++
		}
	}
	d.advance()
}

// release marks the server's messages that are due as done, and returns their indexes.
func (d *dialogue) release() (due []int) {
	send := func(i int) {
		t := &d.turns[i]
		t.done, due = true, append(due, i)
		if call := d.ownerOf(i); call != nil && call.rpc.isEarly && call.rpc.answer == i {
			d.early--
		}
	}
	for ; d.next < d.awaited; d.advance() {
		send(d.next)
	}
	var passed []int // the calls that have not come, or whose answers are held
	stuck := map[int]bool{}
	for i := d.next; d.early > 0 && i < min(len(d.turns), d.awaited+2*reach); i++ {
		t := &d.turns[i]
		switch {
		case t.done:
		case d.ownerOf(i) == nil:
			return due // nothing overtakes a message that is of no one call
		case stuck[t.rpc.owner]:
		case t.From == transcript.Server && !slices.ContainsFunc(passed, func(other int) bool { return d.dependsOn(t.rpc.owner, other) }):
			send(i)
		default:
			passed, stuck[t.rpc.owner] = append(passed, t.rpc.owner), true
		}
	}
	return due
}

// abandon replaces all that is still to come by an ending of the server's.
func (d *dialogue) abandon(ending transcript.Kind) {
	*d = *newDialogue([]transcript.Message{{From: transcript.Server, Kind: ending}})
}

// ownerOf returns the client's call that a turn belongs to, or nil.
func (d *dialogue) ownerOf(i int) *turn {
	if rpc := d.turns[i].rpc; rpc != nil && rpc.owner >= 0 {
		return &d.turns[rpc.owner]
	}
	return nil
}

// dependsOn reports whether the answer to a call may be what it is because of another call.
// It is not if the two were under way together. Otherwise it may be if one of them changes
// something, or if the call has been made before and was answered differently.
func (d *dialogue) dependsOn(call, other int) bool {
	first, second := &d.turns[min(call, other)], max(call, other)
	if first.rpc.answer == 0 || first.rpc.answer > second {
		return false
	}
	return changesState(first) || changesState(&d.turns[second]) || d.hasAnotherAnswer(call)
}

// changingWords are those in the name of a method or a tool that changes something.
var changingWords = strings.Fields(`initialize set put write create update delete remove insert append save store edit move rename
	reset clear increment decrement inc push pop commit send post cancel open close start stop run exec execute subscribe unsubscribe
	deposit withdraw transfer login logout navigate click`)

func changesState(call *turn) bool {
	var words strings.Builder
	for _, c := range call.rpc.Method + " " + call.Get("params.name").Str {
		switch {
		case unicode.IsUpper(c):
			words.WriteString(" " + string(unicode.ToLower(c)))
		case unicode.IsLetter(c):
			words.WriteRune(c)
		default:
			words.WriteByte(' ')
		}
	}
	return slices.ContainsFunc(strings.Fields(words.String()), func(word string) bool { return slices.Contains(changingWords, word) })
}

// hasAnotherAnswer reports whether an equal call nearby got a different result.
func (d *dialogue) hasAnotherAnswer(call int) bool {
	question := func(t *turn) string {
		return t.rpc.Method + t.Get("params.name").Raw + cmp.Or(t.Get("params.arguments").Raw, t.Get("params").Raw)
	}
	result := func(t *turn) string { return d.turns[t.rpc.answer].Get("result").Raw }
	own := &d.turns[call]
	for i := max(0, call-reach); i < min(len(d.turns), call+reach); i++ {
		t := &d.turns[i]
		if d.ownerOf(i) == t && t.rpc.Method == own.rpc.Method && question(t) == question(own) && result(t) != result(own) {
			return true
		}
	}
	return false
}

// message returns a server's message, made out to the live call that it belongs to.
func (d *dialogue) message(i int) transcript.Message {
	m := d.turns[i].Message
	if call := d.ownerOf(i); call != nil && call.rpc.live != nil {
		m.Data = match.Readdress(call.Data, call.rpc.live, "", m.Data)
	}
	return m
}

// pause returns how long the recorded client was silent before the message that is awaited.
func (d *dialogue) pause() time.Duration {
	if d.expected() == nil {
		return 0
	}
	var before time.Duration
	if d.awaited > 0 {
		before = d.turns[d.awaited-1].After
	}
	return max(0, d.expected().After-before)
}
