package kfp

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

const (
	usualPageSize, maxPageSize = 20, 200
	// sortableTime has one width, so that times compare as their texts do.
	sortableTime = "2006-01-02T15:04:05.000000000Z"
)

// listing is the filter, order and page that a request asks for. Its JSON form, with the place
// of a page's last item, is the token of the next, so items that come or go shift no other.
type listing struct {
	Filter string `json:"filter,omitempty"`
	SortBy string `json:"sortBy,omitempty"`
	After  *place `json:"after,omitempty"`
	size   int
}

// place is an item's value under the key of the order, and its ID.
type place [2]string

func readListing(query url.Values) (l listing, err error) {
	if token := query.Get("page_token"); token != "" {
		data, err := base64.RawURLEncoding.DecodeString(token)
		if err != nil || json.Unmarshal(data, &l) != nil || l.After == nil {
			return l, refusal.Invalidf("the page_token is not one that this server gave; pass the last answer's next_page_token, or none")
		}
	}
	filter, sortBy := cmp.Or(query.Get("filter"), l.Filter), cmp.Or(query.Get("sort_by"), l.SortBy)
	if l.After != nil && (filter != l.Filter || sortBy != l.SortBy) {
		return l, refusal.Invalidf("the page_token is of a list with another filter or order; repeat those, or start from the first page")
	}
	if l.size, err = strconv.Atoi(cmp.Or(query.Get("page_size"), "0")); err != nil || l.size < 0 {
		return l, refusal.Invalidf("page_size must be a whole number from 1 to %d", maxPageSize)
	}
	l.Filter, l.SortBy, l.size = filter, sortBy, min(cmp.Or(l.size, usualPageSize), maxPageSize)
	return l, nil
}

// fields says how a list's items may be filtered and sorted: by each text or time of a blank one.
type fields struct {
	blank doc
	id    string
}

func (f fields) resolve(key string) (string, error) {
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(f.blank)), func(key string) bool {
		_, isText := f.blank[key].(string)
		return !isText && !f.isTime(key)
	})
	for _, meant := range []string{key, map[string]string{"id": f.id, "name": "display_name", "status": "state"}[key]} {
		if slices.Contains(known, meant) {
			return meant, nil
		}
	}
	return "", refusal.Invalidf("this list cannot be filtered or sorted by %.100q; use one of: %s", key, strings.Join(known, ", "))
}

func (f fields) isTime(key string) bool {
	_, isTime := f.blank[key].(time.Time)
	return isTime
}

func sortable(value any) string {
	if at, isTime := value.(time.Time); isTime {
		return at.UTC().Format(sortableTime)
	}
	return pipeline.Text(value)
}

// page returns the answer to a listing, whose items go under a key.
func (l listing) page(key string, f fields, items []doc) (doc, error) {
	matches, err := f.readFilter(l.Filter)
	if err != nil {
		return nil, err
	}
	sortKey, direction, _ := strings.Cut(strings.Join(strings.Fields(l.SortBy), " "), " ")
	sign := map[string]int{"": 1, "asc": 1, "desc": -1}[strings.ToLower(direction)]
	if sortKey, err = f.resolve(cmp.Or(sortKey, "created_at")); err != nil {
		return nil, err
	} else if sign == 0 {
		return nil, refusal.Invalidf("sort_by %.100q cannot be read; write it like \"created_at desc\"", l.SortBy)
	}
	placeOf := func(item doc) place { return place{sortable(item[sortKey]), sortable(item[f.id])} }
	compare := func(a, b place) int { return sign * slices.Compare(a[:], b[:]) }
	items = slices.DeleteFunc(items, func(item doc) bool { return !matches(item) })
	answer := doc{"total_size": len(items)}
	items = slices.DeleteFunc(items, func(item doc) bool { return l.After != nil && compare(placeOf(item), *l.After) <= 0 })
	slices.SortFunc(items, func(a, b doc) int { return compare(placeOf(a), placeOf(b)) })
	if len(items) > l.size {
		items = items[:l.size]
		l.After = new(placeOf(items[l.size-1]))
		answer["next_page_token"] = base64.RawURLEncoding.EncodeToString([]byte(pipeline.JSON(l)))
	}
	answer[key] = items
	return answer, nil
}

// listed returns a function that answers with the page of some objects that the request asks for. id is the key of their IDs.
func listed[T any](x *request, key, id string, render func(*T) doc) func([]*T, error) (any, error) {
	return func(objects []*T, listErr error) (any, error) {
		l, err := readListing(x.URL.Query())
		if err := cmp.Or(listErr, err); err != nil {
			return nil, err
		}
		items := make([]doc, len(objects))
		for i, object := range objects {
			items[i] = render(object)
		}
		return l.page(key, fields{blank: render(new(T)), id: id}, items)
	}
}
