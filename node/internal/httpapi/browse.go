package httpapi

import (
	"context"
	"iter"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/node/internal/service"
)

// An entry is a key without its value, or a folder, which stands for all the keys under it.
type entry struct {
	Key      string `json:"key"`
	Folder   bool   `json:"folder,omitempty"`
	Size     *int   `json:"size,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
}

type entryList struct {
	Revision uint64  `json:"revision"`
	Entries  []entry `json:"entries"`
	More     bool    `json:"more"`
}

func browse(ctx context.Context, c *call) error {
	prefix, after, limit := c.prefix(), c.optionalKey("after"), c.limit()
	return show(ctx, c, service.Keys(prefix), func(view *fsm.View) (entryList, error) {
		return c.entryPage(ctx, view, entries(view, prefix, after), limit)
	})
}

// search lists the keys that hold a text, in any case, among all that the caller may read.
func search(ctx context.Context, c *call) error {
	text, after, limit := strings.ToLower(c.query.Get("contains")), c.optionalKey("after"), c.limit()
	c.require(text != "", "give the text to look for in the keys, as ?contains=")
	return show(ctx, c, service.Search, func(view *fsm.View) (entryList, error) {
		matches := func(yield func(entry) bool) {
			for item := range c.request.VisibleItems(view, after) {
				if strings.Contains(strings.ToLower(item.Key), text) && !yield(entryOf(item)) {
					return
				}
			}
		}
		return c.entryPage(ctx, view, matches, limit)
	})
}

func (c *call) entryPage(ctx context.Context, view *fsm.View, all iter.Seq[entry], limit uint64) (entryList, error) {
	first, more, err := service.Page(ctx, c.request, all, limit, func(e entry) int { return len(e.Key) })
	return entryList{Revision: view.Revision(), Entries: first, More: more}, err
}

func entryOf(item api.Item) entry {
	return entry{Key: item.Key, Size: new(len(item.Value)), Revision: item.Revision}
}

// entries yields one level of the keys under a prefix. It steps over a folder, however much that holds.
func entries(view *fsm.View, prefix, after string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for found := true; found; {
			if folder, ok := folderOf(after, prefix); ok {
				after = folder + "\xff" // which no key holds
			}
			found = false
			for item := range view.Items(prefix, after) {
				next := entryOf(item)
				if folder, ok := folderOf(item.Key, prefix); ok {
					next = entry{Key: folder, Folder: true}
				}
				if !yield(next) {
					return
				}
				if next.Folder {
					after, found = next.Key, true
					break
				}
			}
		}
	}
}

// folderOf returns the key as far as the first slash after the prefix, if it has both.
func folderOf(key, prefix string) (folder string, ok bool) {
	rest, under := strings.CutPrefix(key, prefix)
	name, _, nested := strings.Cut(rest, "/")
	if !under || !nested {
		return "", false
	}
	return prefix + name + "/", true
}
