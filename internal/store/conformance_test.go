package store_test

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/storetest"
)

func TestAFolderConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (*store.Store, store.Files) {
		files := store.New(store.Dir(t.TempDir()))
		return files, files
	})
}
