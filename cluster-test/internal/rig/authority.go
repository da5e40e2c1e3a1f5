package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// An Authority signs certificates for a test.
type Authority struct {
	// File holds the authority's own certificate.
	File string

	t           T
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority returns an authority that nobody trusts yet.
func NewAuthority(t T) *Authority {
	t.Helper()
	a := &Authority{t: t, File: filepath.Join(TempDir(t), "ca.pem")}
	a.certificate, a.key = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.write(a.File, "CERTIFICATE", a.certificate.Raw)
	return a
}

// Issue writes a certificate for 127.0.0.1, fit for a server or a client, and its key.
func (a *Authority) Issue(commonName string) (certFile, keyFile string) {
	a.t.Helper()
	certificate, key := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageDigitalSignature,
	})
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	check(a.t, err)
	base := filepath.Join(filepath.Dir(a.File), commonName)
	a.write(base+".pem", "CERTIFICATE", certificate.Raw)
	a.write(base+".key", "PRIVATE KEY", encoded)
	return base + ".pem", base + ".key"
}

// Trust returns a client's settings that accept only this authority.
func (a *Authority) Trust() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(a.certificate)
	return &tls.Config{RootCAs: pool}
}

func (a *Authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(a.t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := a.certificate, a.key
	if parent == nil {
		parent, signer = template, key
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(a.t, err)
	certificate, err := x509.ParseCertificate(signed)
	check(a.t, err)
	return certificate, key
}

func (a *Authority) write(path, kind string, content []byte) {
	check(a.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
}
