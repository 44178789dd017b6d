package remote

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// PodOfToken reads which pod a token claims to be from. That proves nothing.
func PodOfToken(token string) (namespace, name, uid string) {
	var claims struct {
		Bound struct {
			Namespace string
			Pod       struct{ Name, UID string }
		} `json:"kubernetes.io"`
	}
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // what cannot be read names no pod
	}
	return claims.Bound.Namespace, claims.Bound.Pod.Name, claims.Bound.Pod.UID
}
