package convert

import (
	"fmt"

	"github.com/retake/retake/internal/storage/store"
)

// Native is the format that replays with no import, since retake's own files have it.
const Native = "go-vcr"

// goVCR reads both versions of go-vcr's format.
var goVCR = format{
	name:   Native,
	claims: func(s *source) bool { return s.root().get("interactions").exists() },
	read: func(s *source, r *Recording) {
		for _, interaction := range s.root().get("interactions").items() {
			for _, message := range []value{interaction.get("request"), interaction.get("response")} {
				if message.get("body").text() == "" {
					message.only(goVCRKeys...)
				}
			}
		}
		exchanges, err := store.Unmarshal(s.data)
		if err != nil {
			s.fail(fmt.Errorf("%s: %w", s.name, err))
		}
		for _, e := range exchanges {
			r.add(e)
		}
	},
}

var goVCRKeys = []string{
	"body", "form", "headers", "url", "method", "status", "code", "duration",
	"proto", "proto_major", "proto_minor", "content_length", "transfer_encoding", "trailer",
	"host", "remote_addr", "request_uri", "uncompressed",
	"end", "error", "chunks", "omitted_headers",
}
