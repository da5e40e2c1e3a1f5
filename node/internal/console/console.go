// Package console serves the web console's files. They are the same for every
// caller and hold no data: the page gets that from the public API, with its
// user's token.
//
// It imports nothing of Tenure's.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed ui
var files embed.FS

const root = "/ui/"

// policy lets the page load its own files and call its own node. With no trusted
// types, no string can become markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not depend on the host's tables, as package mime does.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Before returns a handler that serves the console, and leaves all else to api.
func Before(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			api.ServeHTTP(w, r)
		case r.URL.Path == "/" || r.URL.Path+"/" == root:
			http.Redirect(w, r, root, http.StatusFound)
		case strings.HasPrefix(r.URL.Path, root):
			serveFile(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	})
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path
	if name == root {
		name += "index.html"
	}
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	content, err := files.ReadFile(name[1:])
	if err != nil {
		http.Error(w, "The console has no such file. It is at "+root, http.StatusNotFound)
		return
	}
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	// A browser asks each time, so that it never mixes the files of two versions.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
