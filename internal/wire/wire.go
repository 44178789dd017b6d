// Package wire reads and writes the fields of protocol buffers. The agent needs a few
// messages, and the usual library's start-up would delay each of its own.
package wire

import (
	"encoding/binary"
	"iter"
)

// The types of a field.
const (
	Varint  = 0
	Fixed64 = 1
	Bytes   = 2
	Fixed32 = 5
)

// Field has Data if its type is Bytes, and otherwise Bits.
type Field struct {
	Number, Type int
	Bits         uint64
	Data         []byte
}

// Fields yields those of a message, up to the first that is malformed.
func Fields(message []byte) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for {
			key, n := binary.Uvarint(message)
			if n <= 0 {
				return
			}
			field, rest := Field{Number: int(key >> 3), Type: int(key & 7)}, message[n:]
			switch field.Bits, n = binary.Uvarint(rest); {
			case field.Type == Varint && n > 0:
			case field.Type == Bytes && n > 0 && field.Bits <= uint64(len(rest)-n):
				field.Data, n = rest[n:n+int(field.Bits)], n+int(field.Bits)
			case field.Type == Fixed64 && len(rest) >= 8:
				field.Bits, n = binary.LittleEndian.Uint64(rest), 8
			case field.Type == Fixed32 && len(rest) >= 4:
				field.Bits, n = uint64(binary.LittleEndian.Uint32(rest)), 4
			default:
				return
			}
			if message = rest[n:]; !yield(field) {
				return
			}
		}
	}
}

// Get follows numbers down into a message, and returns the first field there, or an empty one.
func Get(message []byte, path ...int) Field {
	for field := range Fields(message) {
		if field.Number == path[0] && len(path) == 1 {
			return field
		} else if field.Number == path[0] {
			return Get(field.Data, path[1:]...)
		}
	}
	return Field{}
}

// Append adds a text or an inner message to a message.
func Append[T string | []byte](message []byte, number int, data T) []byte {
	message = binary.AppendUvarint(message, uint64(number<<3|Bytes))
	return append(binary.AppendUvarint(message, uint64(len(data))), data...)
}
