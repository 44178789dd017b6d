package kfp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/store"
)

func TestARequestIsRefusedBeforeItCostsMuch(t *testing.T) {
	handler := Serve(http.NotFoundHandler(), func(context.Context, string) (*Caller, error) {
		return &Caller{Namespace: "team", May: func(context.Context, Right) error { return store.ErrDenied }}, nil
	})
	for _, test := range []struct {
		route, body, want string
	}{
		{"runs", `{"runtime_config":{"parameters":{"a":[` + strings.Repeat("0,", 1_000_000) + `0]}}}`, "more than 1000000 keys"},
		{"pipelines/team.p/versions", "not read", store.ErrDenied.Error()},
	} {
		request, response := httptest.NewRequest(http.MethodPost, "/apis/v2beta1/"+test.route, strings.NewReader(test.body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer token")
		if handler.ServeHTTP(response, request); !strings.Contains(response.Body.String(), test.want) {
			t.Errorf("%s gave %d %.300s", test.route, response.Code, response.Body)
		}
	}
}
