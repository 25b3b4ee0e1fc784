package page

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/explain/conversation"
)

const (
	// longestText is how many bytes of any one text the page holds.
	longestText = 200_000
	// rawRoom is how many it holds of all raw bodies together. Requests repeat their
	// conversation and streams their framing, so in full they would keep it from opening.
	rawRoom = 16 << 20
)

// rawLimit returns how much of each raw body there is room for. What short ones leave goes
// to the long ones.
func rawLimit(takes []*conversation.Recording) int {
	const least = 400
	var sizes []int
	for _, take := range takes {
		for _, e := range take.Exchanges() {
			sizes = append(sizes, e.Sent.Size, e.Received.Size)
		}
	}
	slices.Sort(sizes)
	room := rawRoom
	for i, size := range sizes {
		if share := room / (len(sizes) - i); size > share {
			return min(max(share, least), longestText)
		}
		room -= size
	}
	return longestText
}

// abridge leaves out the middle of a text that is longer than limit.
func abridge(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := strings.ToValidUTF8(text[:limit/2], ""), strings.ToValidUTF8(text[len(text)-limit/2:], "")
	return fmt.Sprintf("%s\n(%s left out; the recording has all of it)\n%s", head, humanize.Bytes(uint64(len(text)-limit)), tail)
}

// rawBlocks returns an exchange as it went over the wire.
func rawBlocks(e *conversation.Exchange, limit int) (conversation.Blocks, error) {
	raw, err := e.Raw()
	if err != nil {
		return nil, err
	}
	req, res := raw.Request, raw.Response
	blocks := conversation.Blocks{}.With(conversation.BodyBlock, "request", wireText(e.Method+" "+e.URL, req.Header, req.Body, limit))
	if res.Status != 0 {
		status := strings.TrimSpace(fmt.Sprint(res.Status, " ", http.StatusText(res.Status)))
		blocks = blocks.With(conversation.BodyBlock, "response", wireText(status, res.Header, res.Body, limit))
	}
	return blocks.With(conversation.DataBlock, "stored in", e.File), nil
}

func wireText(firstLine string, header http.Header, body []byte, limit int) string {
	lines := []string{firstLine}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		lines = append(lines, name+": "+strings.Join(header[name], ", "))
	}
	return strings.Join(append(lines, "", abridge(conversation.BodyText(header.Get("Content-Type"), body), limit)), "\n")
}
