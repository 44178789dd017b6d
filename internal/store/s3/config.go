package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	// Scheme starts the URL of a bucket.
	Scheme          = "s3://"
	defaultEndpoint = "https://s3.amazonaws.com"
	dialTimeout     = 10 * time.Second
	// stallTimeout is how long a connection may move no byte.
	stallTimeout = time.Minute
	// tries is low because the store's callers retry too, and want to hear of an outage.
	tries = 3
)

// Location says where a store is.
type Location struct {
	// URL is s3://BUCKET or s3://BUCKET/PREFIX.
	URL string `json:"url,omitempty"`
	// Endpoint is http://HOST or https://HOST, and empty for AWS.
	Endpoint string `json:"endpoint,omitempty"`
	// Region is asked of the bucket if it is empty.
	Region string `json:"region,omitempty"`
}

// Validate refuses a location that cannot work, without reaching for it.
func (l Location) Validate() error {
	_, err := New(l, nil)
	return err
}

// New returns the backend at a location, without reaching for it.
func New(location Location, keys *credentials.Credentials) (*Bucket, error) {
	rest, ok := strings.CutPrefix(location.URL, Scheme)
	name, prefix, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	if !ok || s3utils.CheckValidBucketNameStrict(name) != nil || prefix != "" && (!fs.ValidPath(prefix) || prefix == ".") {
		return nil, fmt.Errorf("%q is not the URL of a bucket; give s3://BUCKET or s3://BUCKET/PREFIX", location.URL)
	}
	if prefix != "" {
		prefix += "/"
	}
	endpoint, err := url.Parse(cmp.Or(location.Endpoint, defaultEndpoint))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
		endpoint.User != nil || strings.Trim(endpoint.Path, "/")+endpoint.RawQuery != "" {
		// It is not quoted, as it may hold a password.
		return nil, errors.New("the S3 endpoint is not usable; give https://HOST or http://HOST, with a port if need be, and no path or credentials")
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Region: location.Region, MaxRetries: tries,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: dial, DisableCompression: true,
			MaxIdleConnsPerHost: parallelDeletes, IdleConnTimeout: stallTimeout / 2,
		},
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint is not usable: %w", err)
	}
	return &Bucket{client: client, name: name, prefix: prefix}, nil
}

// UsualCredentials looks where AWS's tools do: the environment, ~/.aws, and the pod's or node's role.
func UsualCredentials() *credentials.Credentials {
	if os.Getenv("AWS_ACCESS_KEY_ID") != "" {
		return credentials.NewEnvAWS()
	}
	return credentials.NewChainCredentials([]credentials.Provider{
		&credentials.FileAWSCredentials{},
		&credentials.IAM{Client: &http.Client{Timeout: dialTimeout}},
	})
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

// impatientConn fails once nothing has moved either way for stallTimeout.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(buffer []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // a broken connection fails the read too
	return c.Conn.Read(buffer)
}

func (c impatientConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(data)
}
