package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// LoginTokenPrefix starts the token of a Login. A random secret follows it.
	LoginTokenPrefix = "login."
	// LoginLifetime is how long after its creation a Login is honoured.
	LoginLifetime = 10 * time.Minute
)

// LoginName is the name of the Login that a token belongs to.
func LoginName(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Login tells Trainyard's server who holds a token, which the API server's
// service proxy does not. Its name is the token's SHA-256. An admission policy
// lets it name nobody but its creator.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user.username`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Login struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LoginSpec `json:"spec"`
}

// LoginSpec is the claim that a Login makes.
type LoginSpec struct {
	// User is the creator, as a SelfSubjectReview reports them.
	User authenticationv1.UserInfo `json:"user"`
}

// LoginList is a list of Logins.
//
// +kubebuilder:object:root=true
type LoginList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Login `json:"items"`
}
