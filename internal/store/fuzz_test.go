package store_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// FuzzNames checks what becomes part of a key.
func FuzzNames(f *testing.F) {
	fuzztest.Texts(f, "0_worker-0_17_0a-1b_pytorch_2_main", "digits.v2:v3", "a_b:latest", "..")
	f.Fuzz(func(t *testing.T, text string) {
		isOneFolder := func(name string) bool {
			return filepath.IsLocal(name) && name != "." && !strings.ContainsAny(name, "/\\\x00")
		}
		if log, err := store.ParseLogID(text); err == nil && (log.ID() != text || !isOneFolder(text)) {
			t.Errorf("got %+v", log)
		}
		if ref, err := store.ParseModelRef("a", text); err == nil {
			if again, err := store.ParseModelRef("a", ref.String()); err != nil || again != ref || !isOneFolder(ref.Name) {
				t.Errorf("%+v comes back as %+v, %v", ref, again, err)
			}
		}
	})
}
