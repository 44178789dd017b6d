package observe

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unicode"
)

// MaxText is the most bytes in one string of a Report.
const MaxText = 1024

// Check refuses a report that does not say which run it is about, or has too many processes.
func (r Report) Check() error {
	switch {
	case r.Format != Format:
		return fmt.Errorf("a report has format %d, and this Trainyard knows only %d; use one release for the agent and the operator", r.Format, Format)
	case r.Attempt < 0 || r.Attempt > math.MaxInt32:
		return fmt.Errorf("a report has attempt %d; count from 0", r.Attempt)
	case r.Started.Before(time.Unix(0, 0)):
		return errors.New("a report does not say when its run began; give started")
	case len(r.Processes) > MaxProcesses:
		return fmt.Errorf("a report has at most %d processes, not %d; leave some out", MaxProcesses, len(r.Processes))
	}
	return nil
}

// Clean cuts each string to MaxText, and keeps it from steering a terminal: users' processes wrote it.
func (r *Report) Clean() { clean(reflect.ValueOf(r)) }

// clean goes by reflection, so that no field that is added later can be forgotten.
func clean(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(strings.Map(func(r rune) rune {
			if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
				return ' '
			}
			return r
		}, strings.ToValidUTF8(value.String()[:min(value.Len(), MaxText)], "")))
	case reflect.Pointer:
		clean(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			clean(value.Index(i))
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Field(i).CanSet() {
				clean(value.Field(i))
			}
		}
	case reflect.Map:
		if value.IsNil() {
			return
		}
		cleaned := func(original reflect.Value) reflect.Value {
			own := reflect.New(original.Type()).Elem()
			own.Set(original)
			clean(own)
			return own
		}
		fresh := reflect.MakeMap(value.Type())
		for key, item := range value.Seq2() {
			fresh.SetMapIndex(cleaned(key), cleaned(item))
		}
		value.Set(fresh)
	}
}
