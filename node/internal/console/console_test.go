package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func request(method, target, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, nil)
	r.Header.Set("If-None-Match", etag)
	Before(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })).ServeHTTP(w, r)
	return w
}

func TestOnlyTheConsolesPathsAreTaken(t *testing.T) {
	for line, want := range map[string]int{
		"GET /": http.StatusFound, "GET /ui": http.StatusFound, "GET /ui/": http.StatusOK, "HEAD /ui/": http.StatusOK,
		"GET /ui/lib": http.StatusNotFound, "GET /ui/../console.go": http.StatusNotFound,
		"GET /uix": http.StatusTeapot, "PUT /ui/": http.StatusTeapot, "GET /v1/kv/a/../../../ui/": http.StatusTeapot,
	} {
		method, target, _ := strings.Cut(line, " ")
		w := request(method, target, "")
		if w.Code != want || want == http.StatusFound && w.Header().Get("Location") != root {
			t.Errorf("%s: got %d %v, want %d", line, w.Code, w.Header(), want)
		}
	}
}

func TestEveryFileHasATypeAPolicyAndATag(t *testing.T) {
	err := fs.WalkDir(files, "ui", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		header := request(http.MethodGet, "/"+name, "").Header()
		if header.Get("Content-Type") == "" || !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s is served with %v", name, header)
		}
		if again := request(http.MethodGet, "/"+name, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, unchanged: got %d", name, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
