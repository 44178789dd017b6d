package s3

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/trainyard-ml/trainyard/internal/store"
)

var testKeys = credentials.NewStaticV4("key", "secret", "")

func TestLocations(t *testing.T) {
	for location, valid := range map[Location]bool{
		{URL: "s3://bucket"}: true,
		{URL: "s3://bucket/a/b/", Endpoint: "http://127.0.0.1:9000/"}: true,
		{URL: "bucket"}:                                               false,
		{URL: "s3://Bucket"}:                                          false,
		{URL: "s3://bucket/../a"}:                                     false,
		{URL: "s3://bucket//a"}:                                       false,
		{URL: "s3://bucket", Endpoint: "127.0.0.1:9000"}:              false,
		{URL: "s3://bucket", Endpoint: "http://127.0.0.1/path"}:       false,
		{URL: "s3://bucket", Endpoint: "http://me:hunter2@127.0.0.1"}: false,
	} {
		if err := location.Validate(); (err == nil) != valid || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%+v gave %v", location, err)
		}
	}
}

func TestABucketsFailuresAreExplained(t *testing.T) {
	for _, test := range []struct {
		status    int
		code, fix string
		want      error
	}{
		{404, "NoSuchBucket", "create the bucket", store.ErrUnavailable},
		{403, "InvalidAccessKeyId", "give the operator credentials", store.ErrUnavailable},
		{403, "QuotaExceeded", "trainyard rm", store.ErrFull},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", test.code)
		}))
		defer server.Close()
		bucket, err := New(Location{URL: "s3://bucket", Endpoint: server.URL, Region: "test"}, testKeys)
		if err != nil {
			t.Fatal(err)
		}
		if err := bucket.Put(t.Context(), "key", strings.NewReader("x"), 1); !errors.Is(err, test.want) || !strings.Contains(err.Error(), test.fix) {
			t.Errorf("%s gave %v", test.code, err)
		}
	}
}
