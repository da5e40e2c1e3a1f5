package dump

import (
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

const (
	// listedPerKey is how many keys a page may hold for each one that is looked for.
	listedPerKey = 8
	maxPage      = 10_000
)

// lookUp returns those of the keys that exist. Only a list tells which are leased,
// and takes many at once; but their common prefix may be the whole of a large
// store. So it lists a short page, and halves the keys that this did not reach.
func lookUp(ctx context.Context, c *client.Client, keys []string) (map[string]api.Item, error) {
	found := map[string]api.Item{}
	var search func(keys []string, after string) error
	search = func(keys []string, after string) error {
		if len(keys) == 0 {
			return nil
		}
		page := client.Page{After: after, Limit: min(listedPerKey*(len(keys)-1)+1, maxPage)}
		list, err := c.List(ctx, commonPrefix(keys[0], keys[len(keys)-1]), page)
		// A token may cover the keys, and not their common prefix.
		if err != nil && (len(keys) == 1 || !errors.Is(err, api.ErrForbidden)) {
			return err
		}
		for _, item := range list.Items {
			i, wanted := slices.BinarySearch(keys, item.Key)
			if wanted {
				found[item.Key] = item
				i++
			}
			keys, after = keys[i:], item.Key
		}
		if err == nil && !list.More || len(keys) == 0 {
			return nil
		}
		half := (len(keys) + 1) / 2
		if err := search(keys[:half], after); err != nil {
			return err
		}
		return search(keys[half:], keys[half-1])
	}
	slices.Sort(keys)
	return found, search(keys, "")
}

// commonPrefix does not end within a character.
func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	for n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return a[:n]
}
