package dump

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// readProperties reads Java's format. The parser is given one entry at a time,
// because it keeps no lines and lets the last of a repeated key win.
func readProperties(text []byte, set *itemSet) error {
	var (
		entry       strings.Builder
		first, last int
	)
	for line := range strings.SplitSeq(withLineFeeds(text), "\n") {
		last++
		line = strings.TrimLeft(line, " \t\f")
		if entry.Len() == 0 {
			if first = last; line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			entry.WriteString(line[:len(line)-1])
			continue
		}
		if err := addProperty(set, first, entry.String()+line); err != nil {
			return err
		}
		entry.Reset()
	}
	if entry.Len() > 0 {
		return atLine(last, errors.New(`the file ends in the middle of a continued line, so it may be truncated; for a backslash, write \\`))
	}
	return nil
}

func addProperty(set *itemSet, line int, entry string) error {
	entry, err := joinSurrogates(entry)
	if err != nil {
		return atLine(line, err)
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(entry))
	if err != nil {
		return atLine(line, errors.New(`the entry has no name, or a \u without four hex digits; for a backslash, write \\`))
	}
	for name, value := range parsed.Map() {
		if err := set.add(line, name, []byte(value)); err != nil {
			return err
		}
	}
	return nil
}

var surrogateEscapes = regexp.MustCompile(`\\\\|(\\u[dD][89a-fA-F][[:xdigit:]]{2})+`)

// joinSurrogates spells out the characters that Java writes as two escapes, of
// which the parser would turn each into U+FFFD.
func joinSurrogates(entry string) (joined string, err error) {
	joined = surrogateEscapes.ReplaceAllStringFunc(entry, func(escapes string) string {
		if escapes == `\\` {
			return escapes
		}
		var characters string
		if json.Unmarshal([]byte(`"`+escapes+`"`), &characters) != nil || strings.ContainsRune(characters, utf8.RuneError) {
			err = fmt.Errorf("%.40s holds half of a surrogate pair, which UTF-8 cannot hold; complete it or remove it", escapes)
		}
		return characters
	})
	return joined, err
}
