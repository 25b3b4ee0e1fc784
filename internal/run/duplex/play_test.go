package duplex

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retake/retake/internal/leaf/pipe"
	"github.com/retake/retake/internal/storage/transcript"
)

// A monologue is a script in which only the server speaks.
type monologue struct {
	Script
	messages []transcript.Message
}

func (m monologue) Release() []transcript.Message { return m.messages }

func TestTimingPacesTheServersMessages(t *testing.T) {
	script := monologue{messages: []transcript.Message{
		{From: transcript.Server, Data: []byte("hello"), After: 2 * time.Second},
		{From: transcript.Server, Kind: transcript.Close, After: 10 * time.Second},
	}}
	for speed, want := range map[float64][]time.Duration{0: {0, 0}, 1: {2 * time.Second, 10 * time.Second}, 2: {time.Second, 5 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			near, _ := pipe.Pair()
			client := newInbox(Lines(near, transcript.Client, 100), 100)
			defer client.Close()
			var got []time.Duration
			err := Play(client, script, PlayOptions{Speed: speed, Note: func(m transcript.Message) { got = append(got, m.After) }})
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("at speed %v the messages came after %v, with the error %v; want %v", speed, got, err, want)
			}
		})
	}
}
