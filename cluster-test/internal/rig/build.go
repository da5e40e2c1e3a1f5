package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const module = "github.com/tenure/tenure"

// Tenure returns the path of the tenure binary.
func Tenure(t T) string {
	t.Helper()
	return Build(t, "cmd/tenure")
}

var builds sync.Map // a package's directory -> func() (string, error)

// Build returns the binary of a main package, given by its directory within the
// repository. It is built once, with the race detector if this program has it.
func Build(t T, dir string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(dir, sync.OnceValues(func() (string, error) { return build(dir) }))
	binary, err := once.(func() (string, error))()
	check(t, err)
	return binary
}

// Tool returns the binary of a main package that this module requires, such as etcd's, under the given name.
func Tool(t T, pkg, name string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return compile("cluster-test", pkg, filepath.Join("tools", name, name)) }))
	binary, err := once.(func() (string, error))()
	check(t, err)
	return binary
}

// Root returns the repository's directory.
func Root(t T) string {
	t.Helper()
	dir, err := root()
	check(t, err)
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find the repository (run this from inside it): %w", err)
	}
	dir := strings.TrimSpace(string(out))
	// go test caches a result until a directory that the test has read changes.
	// It cannot see that the binaries depend on these.
	return dir, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != dir && (entry.Name() == "bin" || entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		return err
	})
})

func build(dir string) (string, error) {
	variant, flags := "plain", []string(nil)
	if hasRaceDetector() {
		variant, flags = "race", []string{"-race"}
	}
	return compile(dir, ".", filepath.Join(variant, dir, path.Base(dir)), flags...)
}

// compile writes below bin/, where the next test process finds the binary up to date. dir decides the module.
func compile(dir, pkg, name string, flags ...string) (string, error) {
	repository, err := root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(repository, "bin", "rig", name)
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(filepath.Dir(binary))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}

	// Other tests' clusters are running meanwhile, and must not starve.
	cmd := exec.Command("nice", slices.Concat([]string{"go", "build", "-buildvcs=false"}, flags, []string{"-o", binary, pkg})...)
	cmd.Dir = filepath.Join(repository, dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, out)
	}
	return binary, flush(binary)
}

// flush writes a file out now, or the first fsyncs of a cluster might have to wait for it.
func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// hasRaceDetector says whether this program, and so each binary that it builds, has the race detector.
func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
