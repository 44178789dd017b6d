package kfp

import (
	"net/http"
	"net/url"
	"testing"
)

func FuzzListing(f *testing.F) {
	f.Add(`{"predicates": [{"key": "name", "operation": "IS_SUBSTRING", "string_value": "a"}]}`, "created_at desc", "", "500")
	f.Add(`{"predicates": [{"key": "created_at", "op": 3, "timestampValue": "2020-01-02T03:04:05Z"}]}`, "", "", "")
	f.Add(`%7B"predicates": [{"key": "id", "op": "IN", "string_values": {"values": ["a"]}}]%7D`, "", "eyJhZnRlciI6WyJhIiwiYiJdfQ", "1")
	f.Fuzz(func(t *testing.T, filter, order, token, size string) {
		l, err := readListing(url.Values{"filter": {filter}, "sort_by": {order}, "page_token": {token}, "page_size": {size}})
		if err == nil && (l.size < 1 || l.size > maxPageSize) {
			t.Errorf("a page has %d items", l.size)
		} else if err == nil {
			_, err = l.page("runs", runFields, []doc{runFields.blank, runFields.blank})
		}
		if err != nil && statusOf(err) != http.StatusBadRequest {
			t.Errorf("%v is not the caller's fault", err)
		}
	})
}
