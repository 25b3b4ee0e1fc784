package provider_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/provider"
)

// TestCorpus reads what other projects recorded from real providers.
func TestCorpus(t *testing.T) {
	files, _ := filepath.Glob("../../../../shared/corpus/*/[0-9][0-9][0-9].*")
	if len(files) == 0 {
		t.Skip("there is no corpus beside the repository")
	}
	modelURL := regexp.MustCompile(`(?i)/(completions|messages|responses|chat|generate|embed(dings)?|converse.*|invoke.*)(\?|$)|:\w*(generate|embed)Content`)
	saysUsage := regexp.MustCompile(`(?i)(tokens|token_?count|eval_count)":\s*[1-9]`)
	for _, file := range files {
		recording, err := convert.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, e := range recording.Exchanges {
			t.Run(fmt.Sprint(filepath.Base(file), "/", i+1), func(t *testing.T) {
				_, asked, _ := httpbody.Decode(e.Request.Header, e.Request.Body, 1<<30)
				_, body, _ := httpbody.Decode(e.Response.Header, e.Response.Body, 1<<30)
				request, isModel := provider.ReadRequest(e.Request.URL, asked)
				if isModel != modelURL.MatchString(e.Request.URL) {
					t.Fatalf("%s read as a model call: %v", e.Request.URL, isModel)
				}
				if !isModel {
					return
				}
				if len(request.Messages()) == 0 && len(asked) > 0 {
					t.Error("the request has no messages")
				}
				if e.Response.Status >= 400 {
					if provider.ErrorIn(body) == "" {
						t.Errorf("found no message in the error %s", body)
					}
					return
				}
				checkReply(t, e.Response.ContentType(), body, saysUsage)
			})
		}
	}
}

func checkReply(t *testing.T, contentType string, body []byte, saysUsage *regexp.Regexp) {
	t.Helper()
	reply := provider.ReadReply(contentType, body)
	if reply.API == "" || spell(reply.Message()) == "assistant:" {
		t.Errorf("nothing was read from %.300s", body)
	}
	events, data := provider.Events(contentType, body), bytes.Clone(body)
	for _, e := range events {
		data = append(data, e.Data...)
	}
	usage := provider.UsageOf(contentType, body)
	if saysUsage.Match(data) && (usage.Input == 0 || usage.Output == 0 && reply.API != provider.Embeddings) {
		t.Errorf("usage is %v in …%s", usage, data[max(0, len(data)-400):])
	}
	if events != nil {
		checkProgress(t, contentType, body)
	}
}
