package events

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/wire"
)

func sealed(data []byte) []byte {
	sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return binary.LittleEndian.AppendUint32(data, (sum>>15|sum<<17)+0xa282ead8)
}

func record(step byte, tag string, value []byte) []byte {
	event := wire.Append([]byte{2 << 3, step}, 5, wire.Append(nil, 1, append(wire.Append(nil, 1, tag), value...)))
	return append(sealed(binary.LittleEndian.AppendUint64(nil, uint64(len(event)))), sealed(event)...)
}

// The end-to-end tests read what TensorFlow and PyTorch write.
func TestAFileIsReadAsFarAsItIsWhole(t *testing.T) {
	tenth := binary.LittleEndian.AppendUint32(nil, math.Float32bits(0.1))
	first := record(1, "simple", append([]byte{2<<3 | wire.Fixed32}, tenth...))
	file := slices.Concat(first, record(2, "image", wire.Append(nil, 4, make([]byte, 2*largestRecord))), record(3, "tensor", wire.Append(nil, 8, wire.Append([]byte{1 << 3, 1}, 4, tenth))))
	damaged := slices.Clone(file)
	damaged[len(damaged)-6]++
	for _, c := range []struct {
		file []byte
		want string
		err  error
	}{{file, "simple 1 0.1;tensor 3 0.1;", nil}, {file[:len(first)+20], "simple 1 0.1;", nil}, {damaged, "simple 1 0.1;", ErrDamaged}, {[]byte("no event file at all"), "", ErrDamaged}, {nil, "", nil}} {
		got := ""
		whole, err := Read(bytes.NewReader(c.file), func(s Scalar) { got += fmt.Sprint(s.Tag, " ", s.Step, " ", s.Value, ";") })
		if got != c.want || !errors.Is(err, c.err) || len(c.file) == len(first)+20 && whole != int64(len(first)) {
			t.Errorf("got %q and %v after %d bytes, want %q and %v", got, err, whole, c.want, c.err)
		}
	}
}

func TestPrefixes(t *testing.T) {
	for want, files := range map[string][]string{
		`["" ""]`:                         {"lightning_logs/version_0/e", "lightning_logs/version_1/e"},
		`["" "" ""]`:                      {"runs/Dec29_12-00-01_host/e", "runs/20261229-120000/e", "runs/e"},
		`["train/"]`:                      {"logs/fit/train/e"},
		`["train/" "validation/"]`:        {"tb/train/e", "tb/validation/e"},
		`["a/" "b/"]`:                     {"logs/a/e", "logs/b/e"},
		`["lr_0.000001/" "lr_0.000005/"]`: {"runs/lr_0.000001/e", "runs/lr_0.000005/e"},
		`[""]`:                            {"e"},
	} {
		if got := fmt.Sprintf("%q", Prefixes(files)); got != want {
			t.Errorf("%q gives %s, want %s", files, got, want)
		}
	}
}
