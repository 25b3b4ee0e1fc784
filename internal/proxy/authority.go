package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/retake/retake/internal/environ"
)

//go:embed preload.cjs
var nodePreload []byte

// The files that an authority writes for programs to read.
const (
	bundleFile  = "bundle.pem" // the system's roots, then the CA
	extraFile   = "ca.pem"     // the user's extra roots for Node, then the CA
	javaFile    = "truststore.p12"
	preloadFile = "preload.cjs"
)

// An Authority is a CA for one run. Its key never leaves memory, and nothing
// trusts it but the programs that are given its files.
type Authority struct {
	dir    string
	key    *ecdsa.PrivateKey
	root   *x509.Certificate
	leaves sync.Map // of *tls.Certificate, by host
}

// NewAuthority makes a CA, and a temporary folder with the files by which
// programs trust it along with all that they trust under env.
func NewAuthority(env environ.Env) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	a := &Authority{key: key}
	root := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "retake, for one run"},
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature, IsCA: true, MaxPathLenZero: true,
	}
	// Leaves are signed with the parsed root, whose key id strict clients demand.
	if a.root, err = a.sign(root, root, key); err != nil {
		return nil, err
	}
	trustStore, err := pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{a.root}, "")
	if err != nil {
		return nil, err
	}
	if a.dir, err = os.MkdirTemp("", "retake-"); err != nil {
		return nil, fmt.Errorf("make a folder for this run's certificate: %w; set TMPDIR to one that can be written", err)
	}
	ca := append([]byte("\n"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})...)
	for name, content := range map[string][]byte{
		bundleFile: slices.Concat(firstFile(env.Get("SSL_CERT_FILE"),
			"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"), ca),
		extraFile:   slices.Concat(firstFile(env.Get("NODE_EXTRA_CA_CERTS")), ca),
		javaFile:    trustStore,
		preloadFile: nodePreload,
	} {
		if err := os.WriteFile(a.path(name), content, 0o644); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	return a, nil
}

// firstFile returns the content of the first of paths that can be read.
func firstFile(paths ...string) []byte {
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			return content
		}
	}
	return nil
}

func (a *Authority) path(name string) string { return filepath.Join(a.dir, name) }

// Close removes the authority's files.
func (a *Authority) Close() error { return os.RemoveAll(a.dir) }

func (a *Authority) sign(template, parent *x509.Certificate, key *ecdsa.PrivateKey) (*x509.Certificate, error) {
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -30), time.Now().AddDate(1, 0, 0)
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a *Authority) certificate(host string) (*tls.Certificate, error) {
	if cached, ok := a.leaves.Load(host); ok {
		return cached.(*tls.Certificate), nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"retake"}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	leaf, err := a.sign(template, a.root, key)
	if err != nil {
		return nil, err
	}
	cert := &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
	a.leaves.Store(host, cert)
	return cert, nil
}
