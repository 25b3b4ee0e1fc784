package duplex

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/pipe"
	"github.com/retake/retake/internal/storage/transcript"
)

func FuzzGRPCFrames(f *testing.F) {
	for _, seed := range []string{"", "\x00\x00\x00\x00\x02hi", "\x00\xff\xff\xff\xff", "\x01\x00\x00\x00\x02hi", "\x00\x00\x00\x00\x09cut"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 100
		m, err := readMessage(bytes.NewReader(stream), transcript.Client, "gzip", limit)
		if err != nil || !m.HasData() {
			return
		}
		out := pipe.New()
		writeMessage(out, m)
		_ = out.Close()
		frame, _ := io.ReadAll(out)
		if len(m.Data) > limit || stream[0] == 0 && !bytes.HasPrefix(stream, frame) {
			t.Fatalf("%x was passed on as %x", stream, frame)
		}
	})
}

func FuzzSubprotocols(f *testing.F) {
	f.Add("realtime, openai-insecure-api-key.sk-1,, token, a")
	f.Fuzz(func(t *testing.T, header string) {
		offered := offeredProtocols(http.Header{protocolHeader: {header}})
		names, keys := splitProtocols(offered)
		for _, part := range slices.Concat(names, keys) {
			if !strings.Contains(header, part) {
				t.Errorf("%q is no part of %q", part, header)
			}
		}
	})
}

func TestKeysAreTakenOutOfSubprotocols(t *testing.T) {
	const key = "Zk3vQ9xT7bLm2WpR8sYd4NcH6gJa1EuV"
	for offered, want := range map[string]string{
		"realtime openai-insecure-api-key.KEY openai-organization.org-1 openai-beta.realtime-v1": "realtime openai-insecure-api-key openai-beta.realtime-v1",
		"token KEY":                 "token",
		"graphql-transport-ws KEY":  "graphql-transport-ws",
		"xai-client-secret.KEY mcp": "xai-client-secret mcp",
	} {
		names, keys := splitProtocols(strings.Fields(strings.ReplaceAll(offered, "KEY", key)))
		if strings.Join(names, " ") != want || strings.Join(keys, " ") != key {
			t.Errorf("%s was split into %q and %q", offered, names, keys)
		}
	}
}
