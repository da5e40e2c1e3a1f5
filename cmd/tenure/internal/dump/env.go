package dump

import (
	"errors"
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
)

var (
	// envEntry matches a name and its value, which only within quotes may span lines.
	envEntry = regexp.MustCompile(`\A([^=\n]*=)([ \t]*(?s:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')?)(.*)`)
	// envComment starts after white space, so that #fff and a URL's fragment stay.
	envComment = regexp.MustCompile(`[ \t]+#.*`)
	// envContinued matches a bare value, with the start of the next line, that seems to go on there.
	envContinued = regexp.MustCompile(`\A[^#\n]*([ \t]\\\n|\\\n[ \t])`)
	envDollar    = regexp.MustCompile(`(?s)\\.|\$`)
)

// readEnv reads a .env file as Docker Compose does, but expands no variable. The
// parser is given one entry at a time, because it keeps no lines and lets the
// last of a repeated name win.
func readEnv(text []byte, set *itemSet) error {
	for rest, line := withLineFeeds(text), 1; rest != ""; {
		entry, _, _ := strings.Cut(rest, "\n")
		if trimmed := strings.TrimSpace(entry); trimmed != "" && trimmed[0] != '#' {
			parts := envEntry.FindStringSubmatch(rest)
			if parts == nil {
				return atLine(line, errors.New("this is not NAME=value; quote a value that has several lines"))
			}
			entry = parts[0]
			if strings.TrimSpace(parts[2]) == "" && envContinued.MatchString(rest[len(parts[1]):min(len(entry)+2, len(rest))]) {
				return atLine(line, errors.New("a backslash does not continue a line here, as it would in a shell; quote a value that has several lines"))
			}
			name, value, err := parseEnvEntry(parts[1], parts[2], parts[3])
			if err != nil {
				return atLine(line, err)
			}
			if err := set.add(line, name, []byte(value)); err != nil {
				return err
			}
		}
		rest = strings.TrimPrefix(rest[len(entry):], "\n")
		line += 1 + strings.Count(entry, "\n")
	}
	return nil
}

// parseEnvEntry takes "NAME=", the space and any quoted text that follow, and the
// rest of the line. The parser's errors are not passed on, as they repeat values.
func parseEnvEntry(assignment, quoted, rest string) (name, value string, err error) {
	// To the parser $$ is a dollar, except within single quotes.
	switch value = strings.TrimSpace(quoted); {
	case value == "" && (strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "'")):
		return "", "", errors.New("the value's quote is never closed")
	case value == "":
		value = strings.ReplaceAll(envComment.ReplaceAllString(quoted+rest, ""), "$", "$$")
	case strings.TrimSpace(envComment.ReplaceAllString(" "+rest, "")) != "":
		return "", "", errors.New("text follows the value's closing quote; escape that quote with a backslash, or close an earlier one")
	case value[0] == '"':
		value = envDollar.ReplaceAllStringFunc(value, func(match string) string {
			if match == "$" {
				return "$$"
			}
			return match
		})
	}
	// A colon would end the name.
	if parsed, err := dotenv.UnmarshalWithLookup(assignment+value, nil); err == nil && !strings.Contains(assignment, ":") {
		for name, value := range parsed {
			return name, value, nil
		}
	}
	return "", "", errors.New("this is not NAME=value, with a name of letters, digits, _, - and dots")
}
