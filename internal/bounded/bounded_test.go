package bounded

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestACutIsAnError(t *testing.T) {
	for text, want := range map[string]error{"": nil, "abc": nil, "abcd": ErrTooLarge} {
		if data, err := ReadAll(strings.NewReader(text), 3); !errors.Is(err, want) || string(data) != text[:min(len(text), 3)] {
			t.Errorf("%q gives %q and %v", text, data, err)
		}
	}
	if _, err := ReadAll(iotest.ErrReader(io.ErrClosedPipe), 3); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed read gives %v", err)
	}
}
