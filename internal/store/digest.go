package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

const digestPrefix = "sha256:"

// Validate refuses what is not a digest.
func (d Digest) Validate() error {
	digits, ok := strings.CutPrefix(string(d), digestPrefix)
	if !ok || len(digits) != 2*sha256.Size || strings.Trim(digits, "0123456789abcdef") != "" {
		return fmt.Errorf("%w: %.80q is not a digest; give sha256: and 64 hexadecimal digits in lower case", ErrInvalid, string(d))
	}
	return nil
}

func (d Digest) digits() string { return strings.TrimPrefix(string(d), digestPrefix) }

func digestOf(sum hash.Hash) Digest { return Digest(digestPrefix + hex.EncodeToString(sum.Sum(nil))) }

// Hash reads content to its end.
func Hash(content io.Reader) (Blob, error) {
	sum := sha256.New()
	size, err := io.Copy(sum, content)
	if err != nil {
		return Blob{}, err
	}
	return Blob{Digest: digestOf(sum), Size: size}, nil
}

// Verify returns a reader that ends with ErrChecksum unless content has the digest.
func Verify(content io.ReadCloser, digest Digest) io.ReadCloser {
	return &verifier{ReadCloser: content, want: digest, sum: sha256.New()}
}

type verifier struct {
	io.ReadCloser
	want Digest
	sum  hash.Hash
}

func (v *verifier) Read(buffer []byte) (int, error) {
	n, err := v.ReadCloser.Read(buffer)
	v.sum.Write(buffer[:n])
	if errors.Is(err, io.EOF) && digestOf(v.sum) != v.want {
		err = fmt.Errorf("%w: %s was damaged in the store or on its way; try again, and if that fails too, remove its job and run it anew", ErrChecksum, v.want)
	}
	return n, err
}

// ErrChanged is the ErrChecksum of content that is not the blob that it was put as.
func ErrChanged(blob Blob) error {
	return fmt.Errorf("%w: the content is not the %d bytes of %s, so it changed while it was sent; send it again", ErrChecksum, blob.Size, blob.Digest)
}

// upload yields a blob's bytes, but holds the last ones back unless all are
// right: a backend that knows the size never asks for the end.
type upload struct {
	source io.Reader
	blob   Blob
	left   int64
	sum    hash.Hash
	err    error
}

func newUpload(source io.Reader, blob Blob) *upload {
	u := &upload{source: source, blob: blob, left: blob.Size, sum: sha256.New()}
	if blob.Size == 0 && digestOf(u.sum) != blob.Digest {
		u.err = ErrChanged(blob)
	}
	return u
}

func (u *upload) Read(buffer []byte) (int, error) {
	if u.err != nil {
		return 0, u.err
	}
	if u.left == 0 {
		return 0, io.EOF
	}
	n, err := u.source.Read(buffer[:min(int64(len(buffer)), u.left)])
	u.sum.Write(buffer[:n])
	u.left -= int64(n)
	switch {
	case u.left == 0 && digestOf(u.sum) == u.blob.Digest:
		return n, nil
	case u.left == 0 || errors.Is(err, io.EOF):
		u.err = ErrChanged(u.blob)
	case err == nil:
		return n, nil
	default:
		u.err = err
	}
	return 0, u.err
}
