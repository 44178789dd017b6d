package events

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/trainyard-ml/trainyard/internal/wire"
)

func scalars(file io.Reader) (text string, whole int64, err error) {
	whole, err = Read(file, func(s Scalar) { text += fmt.Sprintln(s) })
	return text, whole, err
}

// FuzzRead seals its event itself, as a checksum would hide every change from the reader of events.
func FuzzRead(f *testing.F) {
	const header, checksum = 12, 4
	for _, value := range [][]byte{{2<<3 | wire.Fixed32, 0, 0, 128, 63}, wire.Append(nil, 8, wire.Append([]byte{1 << 3, 2}, 6, make([]byte, 8)))} {
		whole := record(1, "loss", value)
		f.Add(whole[header:len(whole)-checksum], whole)
	}
	f.Fuzz(func(t *testing.T, event, rest []byte) {
		file := slices.Concat(sealed(binary.LittleEndian.AppendUint64(nil, uint64(len(event)))), sealed(slices.Clone(event)), rest)
		want, whole, _ := scalars(bytes.NewReader(file))
		if whole < int64(len(file)-len(rest)) || whole > int64(len(file)) {
			t.Fatalf("%d of %d bytes are whole", whole, len(file))
		}
		if got, again, err := scalars(iotest.OneByteReader(bytes.NewReader(file[:whole]))); got != want || again != whole || err != nil {
			t.Errorf("its whole part gives %q and %v, want %q", got, err, want)
		}
	})
}
