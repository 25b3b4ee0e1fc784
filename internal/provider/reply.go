package provider

import "cmp"

// A Reply is what a model answered, with a stream's events put together.
type Reply struct {
	API       API    `json:"api,omitempty"`
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	// Finish is the provider's word for why the model stopped.
	Finish string `json:"finish,omitempty"`
	// Error is the provider's message, if it reported a failure.
	Error string `json:"error,omitempty"`
	Usage Usage  `json:"usage,omitzero"`
}

// A Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Arguments is JSON text as the model wrote it, which may not be valid.
	Arguments string `json:"arguments"`
}

// ReadReply reads a reply body, plain or streamed. The API is empty if the body
// is in no known format; an error message is found even then.
func ReadReply(contentType string, body []byte) Reply {
	events := eventsOf(contentType, body)
	head, _ := edges(events)
	f, known := recognise(head)
	var d draft
	for _, e := range events {
		p := e.payload()
		d.failure = cmp.Or(d.failure, p.failure())
		if known {
			f.fold(&d, p)
		}
	}
	reply := Reply{API: f.api, Text: string(d.text), Reasoning: string(d.reasoning), Finish: d.finish, Error: d.failure, Usage: UsageOf(contentType, body)}
	for _, c := range d.calls {
		reply.Calls = append(reply.Calls, Call{c.id, c.name, cmp.Or(string(c.arguments), "{}")})
	}
	return reply
}

// A draft is a reply that is still being put together.
type draft struct {
	text, reasoning []byte
	calls           []*draftCall
	finish, failure string
}

type draftCall struct {
	index     int64 // by which later events refer to it
	id, name  string
	arguments []byte
}

func (d *draft) say(text string)   { d.text = append(d.text, text...) }
func (d *draft) think(text string) { d.reasoning = append(d.reasoning, text...) }
func (d *draft) stop(why string)   { d.finish = cmp.Or(why, d.finish) }

func (d *draft) call(index int64, id, name, arguments string) {
	d.calls = append(d.calls, &draftCall{index, id, name, []byte(arguments)})
}

// extend adds a piece to the arguments of the latest call with that index.
func (d *draft) extend(index int64, piece string) {
	for i := len(d.calls) - 1; i >= 0; i-- {
		if c := d.calls[i]; c.index == index {
			c.arguments = append(c.arguments, piece...)
			return
		}
	}
}
