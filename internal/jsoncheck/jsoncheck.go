// Package jsoncheck finds what encoding/json would silently drop or replace,
// and what would cost it far more memory than the text takes.
//
// It imports nothing of Tenure.
package jsoncheck

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// LoneSurrogate returns the offset of the first \u escape that is half of a
// surrogate pair, which would be decoded as U+FFFD.
func LoneSurrogate(text []byte) (offset int, found bool) {
	// escaped returns the rune that a \uXXXX at the start of b spells, or 0.
	escaped := func(b []byte) rune {
		if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
			return 0
		}
		n, _ := strconv.ParseUint(string(b[2:6]), 16, 16)
		return rune(n)
	}
	for rest := text; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 || i+2 > len(rest) {
			return 0, false
		}
		first := escaped(rest[i:])
		switch {
		case !utf16.IsSurrogate(first):
			rest = rest[i+2:]
		case utf16.DecodeRune(first, escaped(rest[i+6:])) == utf8.RuneError:
			return len(text) - len(rest) + i, true
		default:
			rest = rest[i+12:]
		}
	}
}

// Members counts the fields and elements at every depth, an empty object or array as one.
func Members(text []byte) (count int) {
	for token := range tokens(text) {
		if token[0] == ',' || token[0] == '{' || token[0] == '[' {
			count++
		}
	}
	return count
}

// RepeatedField returns, with its quotes, the first name that an object has
// twice, in any case. Of those only the last would be decoded. The text must be
// valid, and its objects small.
func RepeatedField(text []byte) (quoted []byte, found bool) {
	var (
		names    [][]byte // of all open objects
		starts   []int    // where the names of each begin
		previous []byte
	)
	for token := range tokens(text) {
		switch innermost := len(starts) - 1; token[0] {
		case '{':
			starts = append(starts, len(names))
		case '}':
			names, starts = names[:starts[innermost]], starts[:innermost]
		case ':':
			if slices.ContainsFunc(names[starts[innermost]:], func(name []byte) bool { return bytes.EqualFold(name, previous) }) {
				return previous, true
			}
			names = append(names, previous)
		}
		previous = token
	}
	return nil, false
}

// tokens yields the strings and the punctuation of any text.
func tokens(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; i < len(text); i++ {
			start := i
			switch text[i] {
			case '{', '}', '[', ']', ':', ',':
			case '"':
				for i++; i < len(text) && text[i] != '"'; i++ {
					if text[i] == '\\' {
						i++
					}
				}
			default:
				continue
			}
			if !yield(text[start:min(i+1, len(text))]) {
				return
			}
		}
	}
}
