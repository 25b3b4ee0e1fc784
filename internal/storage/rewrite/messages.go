package rewrite

import (
	"bytes"

	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/transcript"
)

// Messages is like [Stream] for the text messages at some indexes, which are one of
// [transcript.Threads]. It gives those that it edits new data, and reports whether there are any.
func Messages(r Rules, messages []transcript.Message, indexes []int) (changed bool) {
	events := make([]provider.Event, len(indexes))
	for i, index := range indexes {
		events[i].Data = messages[index].Data
	}
	byEvent := editsOf(r, events)
	for i := range byEvent {
		m := &messages[indexes[i]]
		edited := byEvent.apply(i, m.Data)
		changed = changed || !bytes.Equal(edited, m.Data)
		m.Data = edited
	}
	return changed
}

// threadName returns what tells a literal's thread from the others of its event. That is
// its name, unless that is the number of a protobuf field, which each level has anew.
func threadName(l *Literal) []byte {
	if name := l.Name(); len(name) == 0 || name[0]-'0' > 9 {
		return name
	}
	return bytes.Join(l.Path, []byte("."))
}
