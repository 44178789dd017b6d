package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

// validity is long because nobody is there to renew, and the keys never leave the machine.
const validity = 20 * 365 * 24 * time.Hour

// credentials is the folder of certificates: an authority whose key is thrown
// away, one certificate for the servers, and one for the owner.
type credentials string

func (c credentials) path(name string) string { return filepath.Join(string(c), name) }

// ensure makes the folder, all at once, unless it exists.
func (c credentials) ensure() error {
	if _, err := os.Stat(string(c)); err == nil {
		return nil
	}
	draft := c + ".partial"
	authority, key, err := draft.issue("ca", &x509.Certificate{
		Subject: pkix.Name{CommonName: "trainyard-local"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	if err != nil {
		return err
	}
	for name, template := range map[string]*x509.Certificate{
		"server": {
			Subject: pkix.Name{CommonName: "localhost"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		},
		"owner": {
			Subject:     pkix.Name{CommonName: "owner", Organization: []string{"system:masters"}},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		},
	} {
		template.KeyUsage = x509.KeyUsageDigitalSignature
		if _, _, err := draft.issue(name, template, authority, key); err != nil {
			return err
		}
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	if err := atomicfile.Write(draft.path("tokens.key"), tokenKey); err != nil {
		return err
	}
	return os.Rename(string(draft), string(c))
}

// issue writes NAME.crt and, unless it signs itself, NAME.key.
func (c credentials) issue(name string, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent, parentKey = template, key
	} else {
		encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
		if err = errors.Join(err, atomicfile.Write(c.path(name+".key"), encoded)); err != nil {
			return nil, nil, err
		}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(validity)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, parentKey)
	if err != nil {
		return nil, nil, err
	}
	if err := atomicfile.Write(c.path(name+".crt"), pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})); err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}

// writeKubeconfig writes the owner's kubeconfig, complete in itself.
func (c credentials) writeKubeconfig(path, address string) error {
	const name = "trainyard-local"
	config := clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthority: c.path("ca.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificate: c.path("owner.crt"), ClientKey: c.path("owner.key")}},
	}
	if err := clientcmdapi.FlattenConfig(&config); err != nil {
		return err
	}
	data, err := clientcmd.Write(config)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}

// serverTLS serves only clients that hold the owner's certificate.
func (c credentials) serverTLS() (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(c.path("server.crt"), c.path("server.key"))
	if err != nil {
		return nil, err
	}
	authority, err := certutil.NewPool(c.path("ca.crt"))
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13,
		ClientCAs: authority, ClientAuth: tls.RequireAndVerifyClientCert,
	}, err
}
