package wording

import "testing"

func TestWording(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Shorten("loss", 4), "loss"},
		{Shorten("losses", 4), "loss…"},
		{Shorten("größe", 3), "gr…"},
		{SomeNames([]string{"a", "b"}, 2), "a, b"},
		{SomeNames([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more"},
		{SomeNames(nil, 2), ""},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
