package wholefile

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func FuzzAWholeZipIsNotCutShort(f *testing.F) {
	f.Add("weights", "PK\x05\x06")
	f.Fuzz(func(t *testing.T, content, comment string) {
		var data bytes.Buffer
		archive, path := zip.NewWriter(&data), filepath.Join(t.TempDir(), "model.pt")
		member, err := archive.CreateHeader(&zip.FileHeader{Name: "data", Method: zip.Store})
		if err == nil {
			_, err = io.WriteString(member, content)
		}
		if archive.SetComment(comment) != nil {
			return
		} else if err := errors.Join(err, archive.Close(), os.WriteFile(path, data.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
		if CutShort(path) {
			t.Error("it counts as cut short")
		}
	})
}
