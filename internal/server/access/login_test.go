package access

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

func TestWhichLoginsAreHonoured(t *testing.T) {
	created := metav1.Now()
	for _, test := range []struct {
		version, since string
		age            time.Duration
		deleted        *metav1.Time
		want           bool
	}{
		{"100", "99", v1alpha1.LoginLifetime, nil, true},
		{"100", "99", v1alpha1.LoginLifetime + time.Second, nil, false},
		{"99", "99", 0, nil, false},
		{"99", "100", 0, nil, false},
		{"100", "", 0, nil, false},
		{"100", "99", 0, &created, false},
	} {
		login := &v1alpha1.Login{ObjectMeta: metav1.ObjectMeta{ResourceVersion: test.version, CreationTimestamp: created, DeletionTimestamp: test.deleted}}
		if got := honoured(login, test.since, created.Add(test.age)); got != test.want {
			t.Errorf("%+v gave %t", test, got)
		}
	}
}
