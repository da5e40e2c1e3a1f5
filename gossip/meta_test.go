package gossip

import (
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"
)

var fullMeta = nodeMeta{
	Meta:        Meta{Name: "n1", ID: id(1), Cluster: id(2), RaftAddr: "n1.tenure:7421", Expect: 3, Proposal: id(3)},
	leaving:     true,
	incarnation: 4,
	replaces:    []incarnation{5, 6},
	dnsAddr:     "n1.tenure:7422",
}

func TestMetadataMayGainFieldsButNotChangeVersion(t *testing.T) {
	b := append(fullMeta.encode(), "a newer field"...)
	if got, err := decodeNodeMeta(b); err != nil || !reflect.DeepEqual(got, fullMeta) {
		t.Errorf("decodeNodeMeta = %+v, %v", got, err)
	}
	b[0]++
	if _, err := decodeNodeMeta(b); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("decodeNodeMeta of a newer version = %v", err)
	}
}

func TestMetadataThatFitsAtTheStartAlwaysFits(t *testing.T) {
	longest := nodeMeta{Meta: Meta{ID: id(1)}}
	for next := longest; next.check() == nil; next.Name += "n" {
		longest = next
	}
	longest.Cluster, longest.Proposal = id(2), id(3)
	for old := range incarnation(3 * maxReplaced) {
		longest.replace(old)
	}
	if size := len(longest.encode()); size != memberlist.MetaMaxSize {
		t.Errorf("the longest metadata grows to %d bytes", size)
	}
}

func FuzzDecodeNodeMeta(f *testing.F) {
	whole := fullMeta.encode()
	for size := range len(whole) + 1 {
		f.Add(whole[:size])
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := decodeNodeMeta(b)
		if err != nil {
			return
		}
		encoded := c.encode()
		if again, err := decodeNodeMeta(encoded); err != nil || !reflect.DeepEqual(again, c) || len(encoded) > memberlist.MetaMaxSize {
			t.Errorf("%+v came back from %d bytes as %+v, %v", c, len(encoded), again, err)
		}
	})
}
