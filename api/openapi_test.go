package api_test

import (
	"os"
	"testing"

	"go.yaml.in/yaml/v4"
)

// Generated clients take an integer without a format for 32 bits. Every integer
// of the API is 64 bits wide in the node, and a restored cluster's revisions need them.
func TestEveryIntegerOfTheSpecIsInt64(t *testing.T) {
	text, err := os.ReadFile("openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var spec yaml.Node
	if err := yaml.Unmarshal(text, &spec); err != nil {
		t.Fatal(err)
	}
	integers := 0
	var visit func(n *yaml.Node)
	visit = func(n *yaml.Node) {
		fields := map[string]string{}
		for i, child := range n.Content {
			if visit(child); n.Kind == yaml.MappingNode && i%2 == 1 {
				fields[n.Content[i-1].Value] = child.Value
			}
		}
		if fields["type"] != "integer" {
			return
		}
		if integers++; fields["format"] != "int64" {
			t.Errorf("openapi.yaml:%d: the integer lacks format: int64", n.Line)
		}
	}
	if visit(&spec); integers == 0 {
		t.Error("no integer was found")
	}
}
