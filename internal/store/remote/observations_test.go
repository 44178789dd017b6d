package remote

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
)

func TestAnOlderServerIsToldApart(t *testing.T) {
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trainyard-Error", "invalid")
		http.Error(w, "refused by the file store: it has no route "+r.Method, http.StatusBadRequest)
	}))
	defer old.Close()
	client := &Client{URL: old.URL, Token: func(context.Context, bool) (string, error) { return "t", nil }}
	job := store.Job{Namespace: "n", Name: "j", UID: "u"}
	_, readErr := client.Reports(t.Context(), job)
	for _, err := range []error{readErr, client.PutReport(t.Context(), job, observe.Report{Replica: "0"})} {
		if !errors.Is(err, store.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
	}
}
