package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// planted starts every made-up key.
const planted = "PLANTED"

// loadedKey looks real, as a key must that a program puts in its own environment.
const loadedKey = planted + "-Zp03kQw7Yh52NcXaB8rTt6Gv"

var hosts = []string{"openai.models.test", "anthropic.models.test", "gemini.models.test", "api.shop.test"}

// An upstream is a loopback server that stands for its hosts, over HTTP/1.1 and
// HTTP/2.
type upstream struct {
	*httptest.Server
	hosts    []string
	certFile string
}

// serve starts an upstream for hosts and more. Only a test that is [isolated] may
// name a real host.
func serve(t *testing.T, handler http.Handler, more ...string) *upstream {
	t.Helper()
	u := newUpstream(t, handler, more)
	u.StartTLS()
	return u
}

func newUpstream(t *testing.T, handler http.Handler, more []string) *upstream {
	t.Helper()
	u := &upstream{hosts: slices.Concat(hosts, more), certFile: filepath.Join(t.TempDir(), "upstream.pem")}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{DNSNames: append(u.hosts, "localhost"), NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "e2e upstream"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(u.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o666); err != nil {
		t.Fatal(err)
	}
	u.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name := range r.Header {
			if strings.HasPrefix(name, "Retake-") {
				t.Errorf("the header %s was forwarded", name)
			}
		}
		handler.ServeHTTP(w, r)
	}))
	u.EnableHTTP2, u.TLS = true, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}
	t.Cleanup(u.Close)
	return u
}

// flags returns the flags that send each host's traffic to u.
func (u *upstream) flags() (flags []string) {
	for _, host := range u.hosts {
		flags = append(flags, "--resolve", host+"="+u.Listener.Addr().String())
	}
	return flags
}

// env returns the variables of a user who has keys and trusts u.
func (u *upstream) env() []string {
	env := []string{"SSL_CERT_FILE=" + u.certFile}
	for _, name := range []string{"OPENAI", "ANTHROPIC", "GEMINI"} {
		env = append(env, fmt.Sprintf("%s_API_KEY=%s-%[1]s-0123456789", name, planted))
	}
	return env
}
