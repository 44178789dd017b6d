// Package events reads the scalars in TensorBoard's event files.
package events

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/wire"
)

// largestRecord is the most bytes that are looked at for scalars. Larger records are images and graphs.
const largestRecord = 1 << 20

// RelayMark starts a line in which the agent passes a value on to the log, from a file or from Katib's client.
const RelayMark = "trainyard-metrics: "

// ErrDamaged says that a file is no event file from some point on.
var ErrDamaged = errors.New("a record's checksum is wrong")

// Scalar is one value.
type Scalar struct {
	Tag   string
	Step  int64
	Value float64
	At    time.Time
}

// Is reports whether a path is an event file's.
func Is(name string) bool { return strings.Contains(path.Base(name), "tfevents.") }

// Read returns how many bytes the whole records took. A last one that is still being written is no error.
func Read(file io.Reader, emit func(Scalar)) (whole int64, _ error) {
	const checksum = 4
	source := bufio.NewReaderSize(file, 64<<10)
	var header [8 + checksum]byte
	var record []byte
	for {
		if _, err := io.ReadFull(source, header[:]); err != nil {
			return whole, unlessEnd(err)
		}
		size := int64(binary.LittleEndian.Uint64(header[:]))
		if !isIntact(header[:]) || size < 0 || size > math.MaxInt32 {
			return whole, ErrDamaged
		}
		if size > largestRecord {
			if _, err := io.CopyN(io.Discard, source, size+checksum); err != nil {
				return whole, unlessEnd(err)
			}
		} else {
			record = slices.Grow(record[:0], int(size)+checksum)[:size+checksum]
			if _, err := io.ReadFull(source, record); err != nil {
				return whole, unlessEnd(err)
			} else if !isIntact(record) {
				return whole, ErrDamaged
			}
			readEvent(record[:size], emit)
		}
		whole += int64(len(header)) + size + checksum
	}
}

func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// isIntact checks bytes that end with their masked CRC-32C.
func isIntact(data []byte) bool {
	end := len(data) - 4
	sum := crc32.Checksum(data[:end], crc32.MakeTable(crc32.Castagnoli))
	return (sum>>15|sum<<17)+0xa282ead8 == binary.LittleEndian.Uint32(data[end:])
}

func readEvent(event []byte, emit func(Scalar)) {
	const wallTime, step, summary, tag, simple, tensor = 1, 2, 5, 1, 2, 8
	for item := range wire.Fields(wire.Get(event, summary).Data) {
		var value float64
		var found bool
		if field := wire.Get(item.Data, simple); field.Type == wire.Fixed32 {
			value, found = widen(uint32(field.Bits)), true
		} else {
			value, found = readTensor(wire.Get(item.Data, tensor).Data)
		}
		if found {
			seconds := math.Float64frombits(wire.Get(event, wallTime).Bits)
			emit(Scalar{string(wire.Get(item.Data, tag).Data), int64(wire.Get(event, step).Bits), value, time.UnixMilli(int64(seconds * 1000))})
		}
	}
}

// readTensor reads a float or a double without dimensions, which is how TensorFlow 2 writes a scalar.
func readTensor(tensor []byte) (float64, bool) {
	const dataType, shape, content, floats, doubles, float, double = 1, 2, 4, 5, 6, 1, 2
	of := wire.Get(tensor, dataType).Bits
	for _, place := range []int{content, floats, doubles} {
		switch data := wire.Get(tensor, place).Data; {
		case wire.Get(tensor, shape, 2).Number != 0:
		case of == float && len(data) == 4:
			return widen(binary.LittleEndian.Uint32(data)), true
		case of == double && len(data) == 8:
			return math.Float64frombits(binary.LittleEndian.Uint64(data)), true
		}
	}
	return 0, false
}

// widen gives 0.1 for the float32 nearest to it, and not 0.10000000149.
func widen(bits uint32) float64 {
	var text [32]byte
	value, _ := strconv.ParseFloat(string(strconv.AppendFloat(text[:0], float64(math.Float32frombits(bits)), 'g', -1, 32)), 64)
	return value
}

// Prefixes returns, for each of some files, what goes before its tags: the folders that tell it from the
// others, and one such as train or validation. Folders that only number or date a run do not count.
func Prefixes(files []string) []string {
	ofRun := regexp.MustCompile(`^version_\d+$|(^|[^\d.])(20\d{6}|1\d{9})|\d\d[-:_]\d\d[-:_]\d\d|^\.?$`)
	folders, common := make([][]string, len(files)), math.MaxInt
	for i, file := range files {
		folders[i] = slices.DeleteFunc(strings.Split(path.Dir(file), "/"), ofRun.MatchString)
		shared := 0
		for shared < min(len(folders[0]), len(folders[i])) && folders[0][shared] == folders[i][shared] &&
			!slices.Contains([]string{"train", "validation", "val", "eval", "test"}, folders[i][shared]) {
			shared++
		}
		common = min(common, shared)
	}
	prefixes := make([]string, len(files))
	for i := range files {
		prefixes[i] = strings.Join(append(folders[i][common:], ""), "/")
	}
	return prefixes
}
