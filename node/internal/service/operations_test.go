package service

import (
	"errors"
	"maps"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// everyCommand returns an empty command of each kind, by the name of its field.
func everyCommand(t *testing.T) map[protoreflect.Name]*pb.Command {
	commands := map[protoreflect.Name]*pb.Command{}
	for _, kind := range []proto.Message{new(pb.Command), new(pb.OwnershipCommand)} {
		fields := kind.ProtoReflect().Descriptor().Oneofs().ByName("op").Fields()
		for i := range fields.Len() {
			field, message := fields.Get(i), kind.ProtoReflect().New()
			if commands[field.Name()] != nil {
				t.Fatalf("two commands are named %s", field.Name())
			}
			message.Set(field, message.NewField(field))
			switch cmd := message.Interface().(type) {
			case *pb.Command:
				commands[field.Name()] = cmd
			case *pb.OwnershipCommand:
				commands[field.Name()] = cmd.Command()
			}
		}
	}
	delete(commands, "ownership")
	return commands
}

func TestEveryCommandHasARow(t *testing.T) {
	unused := maps.Clone(operations)
	for name, cmd := range everyCommand(t) {
		if _, listed := operations[operationName(cmd)]; !listed {
			t.Errorf("the command %s has no row in operations.go, so every caller is refused", name)
		}
		delete(unused, name)
	}
	for name := range unused {
		t.Errorf("the row %s has no command", name)
	}
}

func TestNoCallerIssuesAnInternalCommandOrOneWithoutARow(t *testing.T) {
	refused := []*pb.Command{{}, new(pb.OwnershipCommand).Command()}
	for name, cmd := range everyCommand(t) {
		if operations[name].internal {
			refused = append(refused, cmd)
		}
	}
	for _, cmd := range refused {
		// This service has no backend, so a command that got any further would panic.
		if _, err := new(Service).Begin(Local()).Write(t.Context(), cmd); !errors.Is(err, api.ErrForbidden) {
			t.Errorf("%v: got %v", cmd, err)
		}
	}
}
