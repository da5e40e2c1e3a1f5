package dump

import (
	"strings"
	"testing"
)

// The values are those that java.util.Properties gives.
func TestProperties(t *testing.T) {
	wantKeys(t, "edges.properties", sample(t, "edges.properties"), ConfigOptions{}, map[string]string{
		"/equals": "one", "/colon": "two", "/space": "three", "/indented": "kept at the end  ", "/list": "a, b, # not a comment",
		"/longname": "joined", "/escaped key=x": "\ttab\nlineé😀", "/path": `C:\dir\udc00\`, "/variable": "${HOME} ${variable}",
		"/quotes": `"kept" # and this`, "/empty": "", "/bare": "", "/città": "路由",
	})
}

func TestEnv(t *testing.T) {
	wantKeys(t, "edges.env", sample(t, "edges.env"), ConfigOptions{}, map[string]string{
		"/PLAIN": "two words", "/EXPORTED": "1", "/SPACED": "around", "/EMPTY": "", "/ONLY_COMMENT": "", "/COLOR": "#fff",
		"/URL": "http://a.example/?q=1#top", "/JSON": `{"a":"it's"}`, "/VARIABLE": `$HOME ${PLAIN:-x} $$ \$ $(id)`,
		"/DOUBLE": "say \"hi\"\t\\ # $HOME $HOME\n", "/SINGLE": `\n $HOME $$ # it's`, "/LINES": "one\nTWO=2\n\n# three",
		"/DIRECTORY": `C:\new\`, "/dotted.name-1": "città",
	})
}

func TestLinesThatAreRefused(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"a.properties", "# nothing\n", "no keys"},
		{"a.properties", "a=1\\\n 2\nb=2\na=3\n", `line 4: the key "/a" is repeated from line 1`},
		{"a.properties", "a=1\n=secret\n", "line 2: the entry has no name"},
		{"a.properties", "a=1\nb=C:\\users\n", `line 2: the entry has no name, or a \u`},
		{"a.properties", "a=\\ud83d secret\n", "line 1: \\ud83d holds half"},
		{"a.properties", "a=1\nb=secret\\", "line 2: the file ends in the middle"},
		{"a.properties", "a=1\nb=caf\xe9\n", "line 2: this is not UTF-8"},
		{".env", "# nothing\n", "no keys"},
		{".env", "A='1\n2'\nB=2\nA=3\n", `line 4: the key "/A" is repeated from line 1`},
		{".env", "A=1\nHOME\n", "line 2: this is not NAME=value"},
		{".env", "A: secret=1\n", "line 1: this is not NAME=value"},
		{".env", "A B=secret\n", "line 1: this is not NAME=value"},
		{".env", "A$=secret\n", "line 1: this is not NAME=value"},
		{".env", "=secret\n", "line 1"},
		{".env", "A=1\nB=\"secret\n", "line 2: the value's quote is never closed"},
		{".env", "A=\"secret\nB=\"2\"\n", "line 1: text follows"},
		{".env", "OPTIONS=-Da=secret \\\n  -Db=2\n", "line 1: a backslash does not continue"},
	} {
		_, err := readConfig(strings.NewReader(tc.text), tc.name, ConfigOptions{})
		if wantError(t, err, tc.want); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the error repeats a value: %v", err)
		}
	}
}
