package jsoncheck

import "testing"

func TestChecks(t *testing.T) {
	for _, tc := range []struct {
		text, repeated string
		members, lone  int
	}{
		{text: `{"a":{"a":1,"b":[{"b":2},{"b":3}]},"b":4}`, members: 8},
		{text: `{"a":"\"a\":{,\\","b":"a"}`, members: 2},
		{text: `{"a":{"b":1},"A":2}`, members: 3, repeated: `"A"`},
		{text: `[{"a":1,"a":1}]`, members: 3, repeated: `"a"`},
		{text: `"\ud83d\ude00\\ud83d"`},
		{text: `"\n\ude00"`, lone: 3},
		{text: `"\ud83d\u0041"`, lone: 1},
	} {
		text := []byte(tc.text)
		repeated, _ := RepeatedField(text)
		lone, _ := LoneSurrogate(text)
		if members := Members(text); members != tc.members || string(repeated) != tc.repeated || lone != tc.lone {
			t.Errorf("%s: got %d members, the repeat %q and a lone surrogate at %d", text, members, repeated, lone)
		}
		for end := range text { // These two run before the text is known to be valid.
			Members(text[:end])
			LoneSurrogate(text[:end])
		}
	}
}
