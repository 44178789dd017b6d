package wire

import (
	"bytes"
	"testing"
)

func FuzzFields(f *testing.F) {
	f.Add([]byte{1<<3 | Varint, 150, 1, 2<<3 | Bytes, 1, 'a', 3<<3 | Fixed32, 1, 2, 3, 4, 4<<3 | Fixed64, 1, 2, 3, 4, 5, 6, 7, 8}, uint16(7))
	f.Fuzz(func(t *testing.T, message []byte, number uint16) {
		size := 0
		for field := range Fields(message) {
			size += 2 + len(field.Data)
		}
		if size > len(message) {
			t.Errorf("its fields take %d bytes of %d", size, len(message))
		}
		if got := Get(Append(nil, 1, Append(nil, int(number), message)), 1, int(number)); !bytes.Equal(got.Data, message) {
			t.Errorf("it comes back as %+v", got)
		}
	})
}
