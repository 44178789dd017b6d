package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/kubernetes/third_party/forked/golang/expansion"
)

func TestNumbersKeepTheirValues(t *testing.T) {
	for _, test := range []struct {
		as         Type
		text, want string
	}{
		{Struct, `{"lr": 1.0, "seed": 12345678901234567890}`, `{"lr":1.0,"seed":12345678901234567890}`},
		{Integer, "18446744073709551615", "18446744073709551615"},
		{Integer, "3.0", "3"},
		{Integer, "1e3", "1000"},
		{Integer, "nan", "is no integer"},
		{Integer, "1 2", "is no integer"},
		{Double, "1e-05", "0.00001"},
		{Double, "2.0", "2"},
		{Double, "nan\n", "NaN"},
		{Double, "-inf", "-Infinity"},
		{Double, "1e999", "is no number"},
	} {
		value, err := test.as.Convert(test.text)
		if got := Text(value); got != test.want && !strings.Contains(fmt.Sprint(err), " "+test.want+";") {
			t.Errorf("%q as %s gives %s, %v; want %s", test.text, test.as, got, err, test.want)
		}
	}
}

func TestAValueTooDeepForARecordIsRefused(t *testing.T) {
	for levels, want := range map[int]error{maxValueNesting: nil, maxValueNesting + 1: errValueTooDeep} {
		value, err := List.Convert(strings.Repeat("[", levels) + strings.Repeat("]", levels))
		if _, wrapped := AnyType.Convert([]any{value}); !errors.Is(err, want) || err == nil && wrapped == nil {
			t.Errorf("%d levels give %v, and one more %v", levels, err, wrapped)
		}
	}
}

func TestAValueWithinAShellsCommandKeepsItsDollarSigns(t *testing.T) {
	variables := expansion.MappingFuncFor(map[string]string{"HOME": "/home", "A_b": "named"})
	for _, c := range [][4]string{
		{"x=$(echo $$ ", "a$b", " $$) $(HOME)", "x=$(echo $$ a$b $$) /home"},
		{"x=$(echo $$ ", "plain", " $$) $(HOME)", "x=$(echo $$ plain $$) /home"},
		{"$(HO", "ME)", "", "$(HOME)"},
		{"$(A_", "b", ")", "named"},
	} {
		joined, err := Join(Constant(c[0]), Constant(c[1]).Verbatim(), Constant(c[2])).Eval(nil)
		if got := expansion.Expand(Text(joined), variables); err != nil || got != c[3] {
			t.Errorf("%q gives %q, %v", c, got, err)
		}
	}
}

func TestAChoiceMatchesHoweverItIsSpelled(t *testing.T) {
	port := Port{Type: Double, Choices: []any{json.Number("1e-7"), json.Number("2.0")}}
	for text, allowed := range map[string]bool{"1e-7": true, "0.0000001": true, "2": true, "1e-8": false} {
		if _, err := port.Accept(text); (err == nil) != allowed {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
