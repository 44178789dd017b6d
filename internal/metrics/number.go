package metrics

import (
	"bytes"
	"math"
	"strconv"
)

// endsNumber is false if the digits were the start of a digest, a version, a date, a time, or a list or number with commas.
func endsNumber(rest []byte) bool {
	rest = bytes.TrimPrefix(bytes.TrimPrefix(rest, []byte("ms")), []byte("s"))
	c := at(rest, 0)
	return !isAlphanumeric(c) && c != '_' && (c != '.' && c != ':' && c != '-' && c != ',' || !isDigit(at(rest, 1)))
}

// wrappedNumber also reads what PyTorch and NumPy print for one.
func wrappedNumber(text []byte) (float64, int) {
	if c := at(text, 0); c == 't' || c == 'n' {
		for _, wrapper := range []string{"tensor(", "np.float32(", "np.float64(", "np.int64("} {
			if rest, found := bytes.CutPrefix(text, []byte(wrapper)); found {
				value, n := number(rest)
				return value, min(n, 1) * (len(wrapper) + n)
			}
		}
	}
	return number(text)
}

// number reads the one that starts a text, and returns its length, which is 0 if there is none.
func number(text []byte) (float64, int) {
	i := 0
	if c := at(text, 0); c == '-' || c == '+' {
		i++
	}
	whole := 0
	digits := func() (count int) {
		for ; isDigit(at(text, i)); i++ {
			count, whole = count+1, whole*10+int(text[i]-'0')
		}
		return count
	}
	count, decimals := digits(), 0
	if at(text, i) == '.' && (isDigit(at(text, i+1)) || count > 0 && !isLetter(at(text, i+1))) {
		i++
		decimals = digits()
	}
	if count += decimals; count == 0 {
		return wordNumber(text, i)
	}
	if mantissa := i; at(text, i)|0x20 == 'e' {
		if i++; at(text, i) == '-' || at(text, i) == '+' {
			i++
		}
		if digits() == 0 {
			i = mantissa
		}
	} else if count <= 15 && text[0] != '-' { // both sides are exact, so the quotient is rounded rightly
		return float64(whole) / math.Pow10(decimals), i
	}
	value, err := strconv.ParseFloat(string(text[:i]), 64)
	if err != nil {
		return 0, 0
	}
	return value, i
}

func wordNumber(text []byte, start int) (float64, int) {
	if c := at(text, start) | 0x20; c != 'n' && c != 'i' {
		return 0, 0
	}
	end := start
	for isAlphanumeric(at(text, end)) {
		end++
	}
	switch string(bytes.ToLower(text[start:end])) {
	case "nan":
		return math.NaN(), end
	case "inf", "infinity":
		if text[0] == '-' {
			return math.Inf(-1), end
		}
		return math.Inf(1), end
	}
	return 0, 0
}
