// Package spelling guesses what a misspelt word was meant to be.
package spelling

import (
	"fmt"
	"strings"
)

// longestWord bounds the work spent on a word that comes from outside.
const longestWord = 256

// Closest returns the known word nearest to word, or "" if none is near.
func Closest(word string, known []string) string {
	if len(word) > longestWord {
		return ""
	}
	best, bound := "", min(len(word)/3+1, 3)+1
	for _, candidate := range known {
		if d := distance(fold(word), fold(candidate)); d < bound && d < len(candidate) {
			best, bound = candidate, d
		}
	}
	return best
}

// Hint returns a suggestion to append to a message, or "" if there is none.
func Hint(word string, known []string) string {
	if closest := Closest(word, known); closest != "" {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	beforeLast, last := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row := make([]int, len(b)+1)
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := last[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], beforeLast[j-2]+1)
			}
		}
		beforeLast, last = last, row
	}
	return last[len(b)]
}
