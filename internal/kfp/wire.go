package kfp

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

// maxBody is the most bytes in a request.
const maxBody = 32 << 20

// doc is an object of an answer. Its empty fields are left out, as Kubeflow's are, so users' own values go in plain maps.
type doc map[string]any

// MarshalJSON implements json.Marshaler.
func (d doc) MarshalJSON() ([]byte, error) {
	filled := make(map[string]any, len(d))
	for key, value := range d {
		if at, isTime := value.(time.Time); isTime {
			if !at.IsZero() {
				filled[key] = at.UTC()
			}
		} else if v := reflect.ValueOf(value); v.IsValid() && !v.IsZero() && (v.Kind() != reflect.Slice && v.Kind() != reflect.Map || v.Len() > 0) {
			filled[key] = value
		}
	}
	return json.Marshal(filled)
}

func timeOf(at *metav1.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return at.Time
}

// count is a whole number, which the client writes with or without quotes.
type count int32

// UnmarshalJSON implements json.Unmarshaler.
func (c *count) UnmarshalJSON(data []byte) error {
	number, err := strconv.ParseUint(strings.Trim(string(data), `"`), 10, 31)
	if *c = count(number); err != nil && string(data) != "null" {
		return fmt.Errorf("%.40s is no whole number from 0 to 2147483647", data)
	}
	return nil
}

// receive decodes the body. It passes over the fields of an answer like it, which only the server sets, and refuses any other.
func (x *request) receive(target any, like doc) error {
	data, err := readAll(http.MaxBytesReader(x.response, x.Body, maxBody))
	if err != nil {
		return err
	}
	if excess := new(treesize.Meter).Text(string(data)); excess != nil {
		return refusal.Invalidf("the request is too large: %v", excess)
	}
	var fields map[string]any
	if err := pipeline.Unmarshal(data, &fields); err != nil {
		return refusal.Invalidf("the request is no JSON object: %v", err)
	}
	taken := map[string]bool{}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(target).Elem()) {
		taken[field.Tag.Get("json")] = true
	}
	for name := range like {
		if !taken[name] {
			delete(fields, name)
		}
	}
	var problems pipeline.Problems
	if problems.Decode("", fields, target); problems.Err() != nil {
		return refusal.Invalidf("%v", problems.Err())
	}
	return nil
}

// receiveUpload returns the text of the pipeline in a form's file, and that file's name.
func (x *request) receiveUpload() (text, name string, err error) {
	for _, unsupported := range []string{"tags", "code_source_url"} {
		if x.query(unsupported) != "" {
			return "", "", refusal.Invalidf("%s is not supported; take it out", unsupported)
		}
	}
	x.Body = http.MaxBytesReader(x.response, x.Body, maxBody)
	form, err := x.MultipartReader()
	for err == nil {
		part, partErr := form.NextPart()
		if err = partErr; err != nil || part.FormName() != "uploadfile" {
			continue
		}
		data, err := readAll(part)
		if err != nil {
			return "", "", err
		}
		text, err := uploadedText(data)
		return text, part.FileName(), err
	}
	return "", "", refusal.Invalidf("the request has no file (%v); send it as the field uploadfile of a multipart form", err)
}

func uploadedText(data []byte) (string, error) {
	data, err := source.Unpack(data)
	if err != nil {
		return "", refusal.Invalidf("%v", err)
	} else if !utf8.Valid(data) {
		return "", refusal.Invalidf("the pipeline is not UTF-8; save it so, or compile it again")
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}

func readAll(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusal.New(http.StatusRequestEntityTooLarge, fmt.Sprintf("the request has more than %d MiB; move large code or data into an image or a volume", maxBody>>20))
	} else if err != nil {
		return nil, refusal.Invalidf("the request broke off (%v); send it again", err)
	}
	return data, nil
}
