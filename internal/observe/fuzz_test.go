package observe

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

// FuzzClean puts a text in every place of a report that holds one.
func FuzzClean(f *testing.F) {
	fuzztest.Texts(f, "a\x1b[2J\u202e\xff", strings.Repeat("한", MaxText))
	f.Fuzz(func(t *testing.T, text string) {
		var report Report
		fill(reflect.ValueOf(&report).Elem(), text)
		report.Clean()
		data, err := json.Marshal(report)
		if err != nil {
			t.Fatal(err)
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if got, _ := token.(string); len(got) > MaxText || strings.ContainsFunc(got, unicode.IsControl) || strings.Contains(got, "\ufffd") && !strings.Contains(text, "\ufffd") {
				t.Fatalf("%q got through", got)
			}
		}
	})
}

func fill(value reflect.Value, text string) {
	filled := func(of reflect.Type) reflect.Value {
		item := reflect.New(of).Elem()
		fill(item, text)
		return item
	}
	switch of := value.Type(); value.Kind() {
	case reflect.String:
		value.SetString(text)
	case reflect.Pointer:
		value.Set(filled(of.Elem()).Addr())
	case reflect.Slice:
		value.Set(reflect.Append(value, filled(of.Elem())))
	case reflect.Map:
		value.Set(reflect.MakeMap(of))
		value.SetMapIndex(filled(of.Key()), filled(of.Elem()))
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Field(i).CanSet() {
				fill(value.Field(i), text)
			}
		}
	}
}
