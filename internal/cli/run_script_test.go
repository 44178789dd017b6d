package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/store"
)

func TestAProjectWithoutARecordedLimitIsRepackedUnderTheStores(t *testing.T) {
	root := t.TempDir()
	hole := filepath.Join(root, "hole") // it takes no room, and the refusal names the limit
	if err := errors.Join(os.WriteFile(hole, nil, 0o644), os.Truncate(hole, store.MaxBlobSize+1)); err != nil {
		t.Fatal(err)
	}
	for recorded, want := range map[int64]string{0: "limit of 128 GiB", project.DefaultLimit: "limit of 500 MiB", 2 << 30: "limit of 2.0 GiB"} {
		if _, err := repack(trainyard.Origin{Project: root, MaxSize: recorded}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with a maxSize of %d: got %v, want %q", recorded, err, want)
		}
	}
}
