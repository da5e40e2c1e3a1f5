package pb

import "github.com/tenure/tenure/api"

// ListContentType marks a body that is a List.
const ListContentType = "application/vnd.tenure.list+protobuf"

// NewList converts a page of keys.
func NewList(list api.List) *List {
	items := make([]List_Item, len(list.Items))
	converted := &List{Revision: list.Revision, More: list.More, Items: make([]*List_Item, len(items))}
	for i, item := range list.Items {
		spelling, _ := NewSpelling(item.Spelling) // The store holds no other.
		items[i] = List_Item{
			Key: item.Key, Value: item.Value, Revision: item.Revision,
			CreateRevision: item.CreateRevision, Version: item.Version, Spelling: spelling, Leased: item.Leased,
		}
		converted.Items[i] = &items[i]
	}
	return converted
}

// API converts a page of keys.
func (l *List) API() api.List {
	list := api.List{Revision: l.Revision, More: l.More, Items: make([]api.Item, len(l.Items))}
	for i, item := range l.Items {
		list.Items[i] = api.Item{
			Key: item.Key, Value: item.Value, Revision: item.Revision, Leased: item.Leased,
			KeyInfo: api.KeyInfo{CreateRevision: item.CreateRevision, Version: item.Version, Spelling: item.Spelling.API()},
		}
		if item.Value == nil {
			list.Items[i].Value = []byte{} // Empty is not absent.
		}
	}
	return list
}
