package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
)

// viewJSON is a view as a file holds it.
type viewJSON struct {
	Revision uint64         `json:"revision"`
	Items    []api.Item     `json:"items"`
	Owners   []mirror.Owner `json:"owners,omitzero"`
}

func writeView(file *File, view *mirror.View, owners bool) error {
	contents := viewJSON{Revision: view.Revision(), Items: slices.AppendSeq(make([]api.Item, 0, view.Len()), view.List("/"))}
	if owners {
		contents.Owners = slices.AppendSeq([]mirror.Owner{}, view.Owners(""))
	}
	return replaceJSON(file, contents)
}

// ReadView returns the view that a ViewFile left.
func ReadView(path string) (*mirror.View, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var contents viewJSON
	if err := json.Unmarshal(data, &contents); err != nil {
		return nil, err
	}
	if contents.Items == nil {
		return nil, errors.New("it lists no items")
	}
	return mirror.NewView(contents.Revision, contents.Items, contents.Owners), nil
}

// ViewFile is the Output that keeps a JSON file equal to the view.
type ViewFile struct {
	File
	// Owners adds the owners of entities.
	Owners bool
	// Exec, if it has a line, runs after each replacement of the file.
	Exec Command
	// Quiet logs no replacement.
	Quiet bool

	// shown is the view that the file holds and that Exec has taken, or nil.
	shown   *mirror.View
	written bool
}

// Show implements [Output].
func (f *ViewFile) Show(ctx context.Context, view *mirror.View, again bool) error {
	if f.look() && !again && f.shown != nil && view.Equal(f.shown) {
		f.shown = view
		return nil
	}
	f.shown = nil
	if err := writeView(&f.File, view, f.Owners); err != nil && !f.written {
		return fatalError{err}
	} else if err != nil {
		return err
	}
	f.written = true
	if f.Exec.Line != "" {
		if err := f.Exec.run(ctx, f.Path, view.Revision(), f.Exec.Output); err != nil {
			return err
		}
	}
	if f.shown = view; !f.Quiet {
		f.Logger.Info("updated", "file", f.Path, "revision", view.Revision(), "keys", view.Len())
	}
	return nil
}
