package convert_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/retake/retake/internal/explain/scan"
	"github.com/retake/retake/internal/leaf/httpbody"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

// corpus holds recordings that other projects made of real providers, with
// PLANTED where their secrets were. It lies outside the repository.
const corpus = "../../../../shared/corpus"

func TestRealRecordingsImportAndReplay(t *testing.T) {
	index, err := os.ReadFile(filepath.Join(corpus, "index.tsv"))
	if err != nil {
		t.Skip("there is no corpus beside the repository")
	}
	fill := strings.NewReplacer("<AWS_REGION>", "us-east-1", "<GPUSTACK_API_BASE>", "http://gpustack.test/v1")
	for _, row := range strings.Split(strings.TrimSpace(string(index)), "\n")[1:] {
		columns := strings.Split(row, "\t")
		t.Run(columns[0], func(t *testing.T) {
			recording, err := convert.ReadFile(filepath.Join(corpus, columns[0]))
			testkit.Check(t, err)
			if n := strconv.Itoa(len(recording.Exchanges)); n != columns[1] {
				t.Fatalf("it has %s exchanges, want %s", n, columns[1])
			}
			for i, e := range recording.Exchanges {
				recording.Exchanges[i].Request.URL = fill.Replace(e.Request.URL)
			}
			dir := t.TempDir()
			_, err = testkit.Open(t, dir, match.Rules{}).Import(recording.Exchanges, store.ImportOptions{})
			testkit.Check(t, err)
			testkit.Nowhere(t, dir, "PLANTEDx")
			for name := range testkit.Files(t, dir, "*") {
				if findings := scan.File(filepath.Join(dir, name), testkit.Policy(t, match.Settings{})); findings != nil {
					t.Errorf("scan finds %v", findings)
				}
			}

			client := replaying(t, dir)
			for i, e := range recording.Exchanges {
				_, want, err := httpbody.Decode(e.Response.Header, e.Response.Body, match.DefaultMaxBody)
				testkit.Check(t, err)
				if got := testkit.Send(t, client, e.Request); got.Status != e.Response.Status || got.Body != string(want) || got.Err != nil {
					t.Errorf("exchange %d replays as %d %.300q, with error %v", i+1, got.Status, got.Body, got.Err)
				}
			}
		})
	}
}

// replaying returns a client whose every connection goes to a proxy that replays dir.
func replaying(t *testing.T, dir string) http.RoundTripper {
	t.Helper()
	s, err := session.Open(session.Options{Replay: dir})
	testkit.Check(t, err)
	launcher, err := s.Transport(session.Replay, "").Serve(nil, nil)
	testkit.Check(t, err)
	variables, stop := launcher.Variables, launcher.Close
	address, err := url.Parse(variables["HTTPS_PROXY"])
	testkit.Check(t, err)
	pem, err := os.ReadFile(variables["NODE_EXTRA_CA_CERTS"])
	testkit.Check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	client := &http.Transport{Proxy: http.ProxyURL(address), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true}
	t.Cleanup(func() {
		client.CloseIdleConnections()
		stop()
		_, err := s.Close(true)
		testkit.Check(t, err)
	})
	return client
}
