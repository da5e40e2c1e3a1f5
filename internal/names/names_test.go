package names

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenure/tenure/api"
)

func TestChecks(t *testing.T) {
	checkID := func(id string) error { return CheckEntity(api.EntityID{Type: "t", ID: id}) }
	long := func(n int) string { return strings.Repeat("x", n) }
	for what, c := range map[string]struct {
		check     func(string) error
		good, bad []string
	}{
		"name": {Check, []string{"n1", "7", "tenure-0.svc_a:80@x", long(253)}, []string{"a b", "a/b", ".", "-a", "é", "aé", long(254)}},
		"type": {CheckType, []string{"topology-netconf", "é é", "..", long(256)}, []string{"a/b", long(257)}},
		"id":   {checkID, []string{"/e:e[e:name='é']", "a/../b", " ", long(1024)}, []string{long(1025)}},
	} {
		for _, s := range c.good {
			if err := c.check(s); err != nil {
				t.Errorf("the %s %q: %v", what, s, err)
			}
		}
		for _, s := range append(c.bad, "", "a\x00", "a\n", "a\u0085", "a\xff", long(1<<20)) {
			if err := c.check(s); !errors.Is(err, api.ErrInvalid) || len(err.Error()) > 200 {
				t.Errorf("the %s %.40q: got %.300v, want a short ErrInvalid", what, s, err)
			}
		}
	}
}
