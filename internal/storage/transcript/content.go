package transcript

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/leaf/jsonval"
	"github.com/retake/retake/internal/leaf/plain"
)

// audioPaths are where clients put a piece of the audio that they stream, in base64: OpenAI's
// and xAI's Realtime, Gemini Live in both spellings, and ElevenLabs.
var audioPaths = []string{
	"audio",
	"realtimeInput.audio.data", "realtime_input.audio.data", "realtimeInput.mediaChunks.0.data", "realtime_input.media_chunks.0.data",
	"user_audio_chunk",
}

// Audio splits a client's message that appends audio into the sound and the rest of the
// message. It reports false for any other message.
func (m Message) Audio() (sound []byte, rest Message, ok bool) {
	if m.From != Client || !bytes.Contains(m.Data, []byte("audio")) {
		return nil, m, false
	}
	for _, path := range audioPaths {
		piece := m.Get(path)
		if piece.Type != gjson.String || piece.Index == 0 || path == "audio" && !strings.HasSuffix(m.Get("type").Str, "audio_buffer.append") {
			continue
		}
		sound, err := base64.StdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(piece.Str))
		if err != nil {
			break
		}
		m.Data = slices.Concat(m.Data[:piece.Index], []byte(`""`), m.Data[piece.Index+len(piece.Raw):])
		return sound, m, true
	}
	return nil, m, false
}

// An RPC is the envelope of a JSON-RPC message. A call has an ID and a Method, a notification
// only a Method, and an answer only an ID.
type RPC struct {
	// ID and Token are JSON. Token is MCP's progress token, which stands in a call that asks for
	// progress notifications, and in each of those.
	ID, Token string
	Method    string
}

// IsCall reports whether the message asks for an answer.
func (r RPC) IsCall() bool { return r.ID != "" && r.Method != "" }

// IsAnswer reports whether the message answers a call.
func (r RPC) IsAnswer() bool { return r.ID != "" && r.Method == "" }

// ReadRPC returns the envelope of a JSON-RPC message, or of the first message in a batch. It
// reports false for any other data.
func ReadRPC(data []byte) (RPC, bool) {
	if !MentionsRPC(data) {
		return RPC{}, false
	}
	top := gjson.ParseBytes(data)
	if top.IsArray() {
		top = top.Get("0")
	}
	if top.Get("jsonrpc").Str != "2.0" {
		return RPC{}, false
	}
	token := top.Get("params._meta.progressToken").Raw + top.Get("params.progressToken").Raw
	// The results are parts of a copy of the whole message, which must not be kept.
	return RPC{ID: strings.Clone(top.Get("id").Raw), Token: strings.Clone(token), Method: strings.Clone(top.Get("method").Str)}, true
}

// RPCError returns retake's own answer that fails the call with an id, which is JSON.
func RPCError(id string, cause error) []byte {
	const internalError = -32603
	failure := jsonval.Compact(map[string]any{"code": internalError, "message": "retake: " + cause.Error()})
	return []byte(`{"jsonrpc":"2.0","id":` + id + `,"error":` + string(failure) + `}`)
}

// Summary describes a message in one line. Audio and other binary data are named, not shown.
func (m Message) Summary() string {
	const longest = 200
	if sound, rest, isAudio := m.Audio(); isAudio {
		return fmt.Sprintf("%s with %s of audio", plain.Line(string(rest.Data), longest), plain.Count(len(sound), "byte"))
	}
	switch {
	case m.IsText():
		return plain.Line(string(m.Data), longest)
	case m.HasData():
		return "(" + plain.Count(len(m.Data), "byte") + " of binary data)"
	case m.Kind == Headers:
		return "(headers)"
	case m.Kind == End:
		return "(no more to send)"
	case m.Kind == Close && len(m.Data) > 0:
		return fmt.Sprintf("(closes with code %d: %s)", m.Code, plain.Line(string(m.Data), longest))
	case m.Kind == Close:
		return fmt.Sprintf("(closes with code %d)", m.Code)
	}
	return "(drops the connection)"
}

// modelPaths are parts of the paths at which models hold two-way sessions.
var modelPaths = []string{"/realtime", "/v1/responses", "/codex/responses", "GenerateContent", "/xai_api.", ".PredictionService/"}

// IsModelPath reports whether a session at a URL's path is with a model, whatever its host.
func IsModelPath(path string) bool {
	isNamed := slices.ContainsFunc(modelPaths, func(part string) bool { return strings.Contains(path, part) })
	return isNamed && !strings.Contains(path, "/realtime/") // Supabase's /realtime/v1 is a database's
}

// MentionsRPC reports whether data may hold JSON-RPC. It is quick, since few words start with a j.
func MentionsRPC(data []byte) bool { return bytes.Contains(data, []byte(`jsonrpc"`)) }
