package proxy

import (
	"bytes"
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
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/leaf/environ"
)

//go:embed preload.cjs
var nodePreload []byte

// An Authority is a CA for one run. Its key never leaves memory, and nothing
// trusts it but the programs that are given its files.
type Authority struct {
	key    *ecdsa.PrivateKey
	root   *x509.Certificate
	leaves sync.Map // of *tls.Certificate, by host

	// The paths of the files for programs to read. They have no folder of their own,
	// which would take longer to make and remove than all four.
	bundleFile  string // the system's roots and the user's, then the CA
	extraFile   string // the user's extra roots for Node, then the CA
	javaFile    string
	preloadFile string

	filling *time.Timer
	mu      sync.Mutex // held while the files change
	closed  bool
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
	trustStore, err := encodeTrustStore([][]byte{a.root.Raw})
	if err != nil {
		return nil, err
	}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})
	system, own := rootsOf(env)
	for _, file := range []struct {
		path    *string
		name    string
		heads   []string
		content []byte
	}{
		{&a.bundleFile, "bundle.pem", append(system, own...), ca},
		{&a.extraFile, "ca.pem", nodeRoots(env, own), ca},
		{&a.javaFile, "truststore.p12", nil, trustStore},
		{&a.preloadFile, "preload.cjs", nil, nodePreload},
	} {
		if *file.path, err = writeTemp(file.name, file.heads, file.content); err != nil {
			return nil, errors.Join(fmt.Errorf("write this run's certificate: %w; set TMPDIR to a folder that can be written", err), a.Close())
		}
	}
	// Java has no way to add to its own roots, and encoding them all would slow each start.
	// This is done long before a JVM can read it.
	a.filling = time.AfterFunc(25*time.Millisecond, func() { a.fillTrustStore(env) })
	return a, nil
}

// writeTemp writes a temporary file: a copy of each of heads that is a readable
// file, and then content. With an error it still returns the path of what
// it made.
func writeTemp(name string, heads []string, content []byte) (path string, err error) {
	f, err := os.CreateTemp("", "retake-*-"+name)
	if err != nil {
		return "", err
	}
	for _, head := range heads {
		if copyFile(f, head) == nil {
			_, _ = f.WriteString("\n") // an error comes again below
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
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	if a.filling != nil {
		a.filling.Stop()
	}
	return errors.Join(os.RemoveAll(a.bundleFile), os.RemoveAll(a.extraFile), os.RemoveAll(a.javaFile), os.RemoveAll(a.preloadFile))
}

func (a *Authority) sign(template, parent *x509.Certificate, key *ecdsa.PrivateKey) (*x509.Certificate, error) {
	// Tests pin their clocks to any date.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a *Authority) certificate(hosts ...string) (*tls.Certificate, error) {
	id := strings.Join(hosts, " ")
	if cached, ok := a.leaves.Load(id); ok {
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
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	leaf, err := a.sign(template, a.root, key)
	if err != nil {
		return nil, err
	}
	cert := &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
	a.leaves.Store(id, cert)
	return cert, nil
}

// isNamedIn reports whether a program's arguments or environment name one of the files
// by which it would trust the authority.
func (a *Authority) isNamedIn(context []byte) bool {
	return slices.ContainsFunc([]string{a.bundleFile, a.extraFile, a.javaFile}, func(file string) bool { return bytes.Contains(context, []byte(file)) })
}
