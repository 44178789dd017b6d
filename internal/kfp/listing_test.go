package kfp

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	dawn      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	runFields = fields{blank: v2Run(&run{}), id: "run_id"}
)

func someRuns() (runs []doc) {
	for i, name := range []string{"b", "Ab", "c", "b"} {
		runs = append(runs, doc{"run_id": fmt.Sprint(i), "display_name": name, "created_at": dawn.Add(time.Duration(i) * 500 * time.Millisecond)})
	}
	return runs
}

// pageOf returns the IDs on a page, or the refusal.
func pageOf(query url.Values, items []doc) (ids, next string) {
	l, err := readListing(query)
	var answer doc
	if err == nil {
		answer, err = l.page("runs", runFields, items)
	}
	if err != nil {
		return err.Error(), ""
	}
	for _, item := range answer["runs"].([]doc) {
		ids += item["run_id"].(string)
	}
	next, _ = answer["next_page_token"].(string)
	return "<" + ids + ">", next
}

func TestFilters(t *testing.T) {
	for predicates, want := range map[string]string{
		``: "<0123>",
		`{"key": "display_name", "operation": 1, "stringValue": "b"}`:                                                      "<03>",
		`{"key": "name", "op": "NOT_EQUALS", "string_value": "b"}`:                                                         "<12>",
		`{"key": "name", "op": 9, "string_value": "a"}`:                                                                    "<1>",
		`{"key": "id", "op": 8, "stringValues": {"values": ["2", "0"]}}`:                                                   "<02>",
		`{"key": "created_at", "op": 3, "timestampValue": "2030-01-01T01:00:00.5+01:00"}`:                                  "<23>",
		`{"key": "created_at", "op": 7, "long_value": "1893456001"}, {"key": "name", "op": "EQUALS", "string_value": "b"}`: "<0>",
		`{"key": "colour", "op": 1, "string_value": "b"}`:                                                                  "use one of: created_at, description",
		`{"key": "name", "op": 4, "string_value": "b"}`:                                                                    "no operation",
		`{"key": "name", "op": 1}`:                                                                                         "needs one string_value",
		`{"key": "name", "op": 1, "text": "b"}`:                                                                            `no field "text"`,
		`{"key": "created_at", "op": 3, "string_value": "yesterday"}`:                                                      "is no time",
		`{`: "cannot be read",
	} {
		if got, _ := pageOf(url.Values{"filter": {`{"predicates": [` + predicates + `]}`}}, someRuns()); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", predicates, got, want)
		}
	}
}

func TestPagesNeitherSkipNorRepeatWhenItemsGo(t *testing.T) {
	first, token := pageOf(url.Values{"page_size": {"2"}, "sort_by": {"name desc"}}, someRuns())
	second, last := pageOf(url.Values{"page_token": {token}}, slices.Delete(someRuns(), 2, 4))
	if first+second+last != "<23><01>" {
		t.Errorf("the pages are %s and %s, and then %q", first, second, last)
	}
	for want, query := range map[string]url.Values{
		"another filter or order": {"page_token": {token}, "sort_by": {"name"}},
		"not one that this":       {"page_token": {"e30"}},
		"whole number":            {"page_size": {"-1"}},
		"write it like":           {"sort_by": {"name sideways"}},
	} {
		if got, _ := pageOf(query, someRuns()); !strings.Contains(got, want) {
			t.Errorf("%v gave %s, want %s", query, got, want)
		}
	}
}
