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
	"io"
	"net"
	"os"
	"sync"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/retake/retake/internal/leaf/environ"
)

//go:embed preload.cjs
var nodePreload []byte

// systemRoots lists where systems keep their trusted certificates.
var systemRoots = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// An Authority is a CA for one run. Its key never leaves memory, and nothing
// trusts it but the programs that are given its files.
type Authority struct {
	key    *ecdsa.PrivateKey
	root   *x509.Certificate
	leaves sync.Map // of *tls.Certificate, by host

	// The paths of the files for programs to read. They have no folder of their own,
	// which would take longer to make and remove than all four.
	bundleFile  string // the system's roots, then the CA
	extraFile   string // the user's extra roots for Node, then the CA
	javaFile    string
	preloadFile string
}

// NewAuthority makes a CA, and the temporary files by which programs trust it
// along with all that they trust under env.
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
	ca := append([]byte("\n"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})...)
	for _, file := range []struct {
		path    *string
		name    string
		heads   []string
		content []byte
	}{
		{&a.bundleFile, "bundle.pem", append([]string{env.Get("SSL_CERT_FILE")}, systemRoots...), ca},
		{&a.extraFile, "ca.pem", []string{env.Get("NODE_EXTRA_CA_CERTS")}, ca},
		{&a.javaFile, "truststore.p12", nil, trustStore},
		{&a.preloadFile, "preload.cjs", nil, nodePreload},
	} {
		if *file.path, err = writeTemp(file.name, file.heads, file.content); err != nil {
			return nil, errors.Join(fmt.Errorf("write this run's certificate: %w; set TMPDIR to a folder that can be written", err), a.Close())
		}
	}
	return a, nil
}

// writeTemp writes a temporary file: a copy of the first of heads that is a readable
// file, if any is, and then content. With an error it still returns the path of what
// it made.
func writeTemp(name string, heads []string, content []byte) (path string, err error) {
	f, err := os.CreateTemp("", "retake-*-"+name)
	if err != nil {
		return "", err
	}
	for _, head := range heads {
		if copyFile(f, head) == nil {
			break
		}
	}
	_, err = f.Write(content)
	return f.Name(), errors.Join(err, f.Close())
}

func copyFile(to io.Writer, path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(to, from)
	return err
}

// Close removes the authority's files.
func (a *Authority) Close() error {
	return errors.Join(os.RemoveAll(a.bundleFile), os.RemoveAll(a.extraFile), os.RemoveAll(a.javaFile), os.RemoveAll(a.preloadFile))
}

func (a *Authority) sign(template, parent *x509.Certificate, key *ecdsa.PrivateKey) (*x509.Certificate, error) {
	now := time.Now().UTC()
	template.NotBefore, template.NotAfter = now.AddDate(0, 0, -30), now.AddDate(1, 0, 0)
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
