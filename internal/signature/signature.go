// Package signature derives tokens from a secret, so that none has to be stored.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// Of returns a subject's token, which says nothing of the secret or of another subject's.
func Of(secret, subject string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(subject))
	return hex.EncodeToString(mac.Sum(nil))
}

// Equal compares a token with the right one, in a time that does not tell how much of it matched.
func Equal(given, right string) bool { return hmac.Equal([]byte(given), []byte(right)) }
