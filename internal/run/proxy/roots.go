package proxy

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"slices"
	"strconv"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/leaf/files"
)

// systemRoots lists where systems keep their trusted certificates.
var systemRoots = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// bundleVariables each name the file of all that some runtime or tool trusts.
var bundleVariables = []string{
	"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "HTTPLIB2_CA_CERTS",
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "DENO_CERT", "NIX_SSL_CERT_FILE", "PIP_CERT", "CARGO_HTTP_CAINFO", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
}

// rootsOf returns the file of the system's roots, if there is one, and the other files
// that the variables of env name.
func rootsOf(env environ.Env) (system, own []string) {
	var seen []os.FileInfo
	isNew := func(path string) bool {
		info, err := os.Stat(path)
		if err != nil || slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			return false
		}
		seen = append(seen, info)
		return true
	}
	if i := slices.IndexFunc(systemRoots, isNew); i >= 0 {
		system = []string{systemRoots[i]}
	}
	for _, name := range append([]string{"NODE_EXTRA_CA_CERTS"}, bundleVariables...) {
		if path := env.Get(name); path != "" && isNew(path) {
			own = append(own, path)
		}
	}
	return system, own
}

// nodeRoots returns the files to add to the roots that Node has built in.
func nodeRoots(env environ.Env, own []string) []string {
	if extra := env.Get("NODE_EXTRA_CA_CERTS"); !slices.Contains(own, extra) { // it is the system's
		return append([]string{extra}, own...)
	}
	return own
}

// Roots returns what retake's own live calls trust under env, or nil if that is only what
// the system does.
func Roots(env environ.Env) *x509.CertPool {
	system, own := rootsOf(env)
	java := javaRoots(env)
	if len(own)+len(java) == 0 {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, path := range append(system, own...) {
		content, _ := os.ReadFile(path) // a file that cannot be read adds nothing
		pool.AppendCertsFromPEM(content)
	}
	for _, cert := range java {
		pool.AddCert(cert)
	}
	return pool
}

// javaRoots returns those of the user's own PKCS #12 trust store, if env names one.
func javaRoots(env environ.Env) []*x509.Certificate {
	property := func(name string) string {
		_, rest, _ := strings.Cut(env.Get("JAVA_TOOL_OPTIONS")+" ", "-Djavax.net.ssl."+name+"=")
		if quoted, ok := strings.CutPrefix(rest, `"`); ok {
			value, _, _ := strings.Cut(quoted, `"`)
			return value
		}
		value, _, _ := strings.Cut(rest, " ")
		return value
	}
	content, err := os.ReadFile(property("trustStore"))
	if err != nil {
		return nil
	}
	certs, _ := pkcs12.DecodeTrustStore(content, property("trustStorePassword")) // one of another kind adds nothing
	return certs
}

// fillTrustStore gives Java all that the bundle holds. If that fails, it still trusts the CA.
func (a *Authority) fillTrustStore(env environ.Env) {
	rest, _ := os.ReadFile(a.bundleFile)
	var certs [][]byte
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certs = append(certs, block.Bytes)
		}
	}
	for _, cert := range javaRoots(env) {
		certs = append(certs, cert.Raw)
	}
	content, err := encodeTrustStore(certs)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil && len(certs) > 0 && !a.closed {
		_ = files.Write(a.javaFile, content)
	}
}

func encodeTrustStore(certs [][]byte) ([]byte, error) {
	entries := make([]pkcs12.TrustStoreEntry, len(certs))
	for i, der := range certs {
		entries[i] = pkcs12.TrustStoreEntry{Cert: &x509.Certificate{Raw: der}, FriendlyName: strconv.Itoa(i)}
	}
	return pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
}
