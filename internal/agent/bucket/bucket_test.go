package bucket

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAFolderOrAWholeBucketIsFetched(t *testing.T) {
	const key = "images/a.png"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Has("list-type") && strings.HasPrefix(key, query.Get("prefix")):
			_, _ = fmt.Fprintf(w, "<ListBucketResult><Contents><Key>%s</Key></Contents></ListBucketResult>", key)
		case r.URL.Path == "/my-data/"+key:
			w.Header().Set("Last-Modified", "Tue, 01 Jan 2030 00:00:00 GMT")
			_, _ = io.WriteString(w, "pixels")
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	for name, value := range map[string]string{"AWS_ENDPOINT_URL_S3": server.URL, "AWS_REGION": "test", "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key"} {
		t.Setenv(name, value)
	}
	for uri, want := range map[string]string{"s3://my-data": key, "s3://my-data/": key, "s3://my-data/images": "a.png", "s3://my-data/" + key: ""} {
		var got string
		err := Fetch(t.Context(), uri, func(within string, content io.Reader) error {
			data, err := io.ReadAll(content)
			got += within + "=" + string(data)
			return err
		})
		if err != nil || got != want+"=pixels" {
			t.Errorf("%s gave %q, %v", uri, got, err)
		}
	}
}
