.PHONY: generate

# Needs protoc. The generated files are committed, so nothing else does.
generate:
	go build -o bin/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	protoc --plugin=bin/protoc-gen-go -I internal/pb --go_out=internal/pb --go_opt=paths=source_relative internal/pb/*.proto
