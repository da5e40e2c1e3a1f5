package faultdisk_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tenure/tenure/cluster-test/internal/faultdisk"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const puppetArgument = "puppet"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == puppetArgument {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(obey(strings.Fields(lines.Text())))
		}
		return
	}
	m.Run()
}

// obey carries out one order, in the program that runs on the disk.
func obey(order []string) error {
	switch order[0] {
	case "write":
		return os.WriteFile(order[1], []byte(order[2]), 0o600)
	case "mkdir":
		return os.Mkdir(order[1], 0o700)
	case "rename":
		return os.Rename(order[1], order[2])
	case "remove":
		return os.Remove(order[1])
	}
	mode := map[string]int{"sync": os.O_RDONLY, "pwrite": os.O_WRONLY}[order[0]]
	file, err := os.OpenFile(order[1], mode, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if order[0] == "sync" {
		return file.Sync()
	}
	offset, _ := strconv.ParseInt(order[2], 10, 64)
	_, err = file.WriteAt([]byte(order[3]), offset)
	return err
}

type puppet struct {
	*faultdisk.Disk
	t       *testing.T
	cmd     *exec.Cmd
	orders  io.Writer
	replies chan string
}

func start(t *testing.T) *puppet {
	dir := filepath.Join(t.TempDir(), "disk")
	disk, err := faultdisk.New(dir)
	if errors.Is(err, errors.ErrUnsupported) {
		rig.Lacks(t, err)
	}
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	argv := disk.Command(rig.Build(t, faultdisk.Launcher), self, puppetArgument)
	p := &puppet{Disk: disk, t: t, cmd: exec.Command(argv[0], argv[1:]...), replies: make(chan string, 1)}
	p.cmd.Dir, p.cmd.Stderr = dir, os.Stderr
	p.orders, err = p.cmd.StdinPipe()
	must(t, err)
	replies, err := p.cmd.StdoutPipe()
	must(t, err)
	must(t, p.cmd.Start())
	go func() {
		defer close(p.replies)
		for lines := bufio.NewScanner(replies); lines.Scan(); {
			p.replies <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		p.kill()
		must(t, disk.Close())
	})
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *puppet) kill() {
	_ = p.cmd.Process.Kill() // It may be dead already.
	_ = p.cmd.Wait()
}

func (p *puppet) do(script string) {
	p.t.Helper()
	for order := range strings.SplitSeq(script, "; ") {
		fmt.Fprintln(p.orders, order)
		if reply := <-p.replies; reply != "<nil>" {
			p.t.Fatalf("%s: %s", order, reply)
		}
	}
}

func (p *puppet) expectAfterPowerCut(want map[string]string) {
	p.t.Helper()
	p.kill()
	p.Heal()
	must(p.t, p.CutPower())
	got, disk := make(map[string]string), os.DirFS(p.cmd.Dir)
	must(p.t, fs.WalkDir(disk, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(disk, path)
		got[path] = string(content)
		return err
	}))
	if !maps.Equal(got, want) {
		p.t.Errorf("the disk holds %q, want %q", got, want)
	}
}

func TestAPowerCutLeavesOnlyWhatWasSynced(t *testing.T) {
	const stored = "write a old; sync a; sync .; "
	for script, want := range map[string]map[string]string{
		"write a new":                                    {},
		"write a new; sync a":                            {},
		"write a new; sync .":                            {"a": ""},
		stored + "write a new":                           {"a": "old"},
		stored + "write a n; sync a":                     {"a": "n"},
		stored + "remove a":                              {"a": "old"},
		stored + "remove a; sync .":                      {},
		stored + "rename a b":                            {"a": "old"},
		stored + "rename a b; sync .":                    {"b": "old"},
		stored + "pwrite a 0 b":                          {"a": "old"},
		"mkdir d; write d/a x; sync d/a; sync d":         {},
		"mkdir d; write d/a x; sync d/a; sync d; sync .": {"d/a": "x"},
		stored + "pwrite a 0 a; sync a; pwrite a 2 ter; sync a; pwrite a 1 f": {"a": "alter"},
	} {
		t.Run(script, func(t *testing.T) {
			p := start(t)
			p.do(script)
			p.expectAfterPowerCut(want)
		})
	}
}

func TestAFullDiskRefusesUntilItIsHealed(t *testing.T) {
	p := start(t)
	p.do("write a old")
	p.Fill()
	for _, order := range []string{"pwrite a 0 new", "sync a", "mkdir d"} {
		fmt.Fprintln(p.orders, order)
		if reply := <-p.replies; !strings.Contains(reply, "no space left on device") {
			t.Errorf("%s: %s", order, reply)
		}
	}
	p.Heal()
	p.do("sync a; sync .")
	p.expectAfterPowerCut(map[string]string{"a": "old"})
}

func TestAStalledSyncCountsOnlyIfItReturns(t *testing.T) {
	for want, healed := range map[string]bool{"old": false, "new": true} {
		p := start(t)
		p.do("write a old; sync a; sync .")
		p.Stall()
		p.do("pwrite a 0 new")
		fmt.Fprintln(p.orders, "sync a")
		wait.For(t, "the sync to be held", func() error { return wait.Equal(p.Hits() > 0, true) })
		if len(p.replies) > 0 {
			t.Fatal("the sync returned")
		}
		if healed {
			p.Heal()
			must(t, wait.Equal(<-p.replies, "<nil>"))
		}
		p.expectAfterPowerCut(map[string]string{"a": want})
	}
}

func TestAStallCanBeginAtALaterSync(t *testing.T) {
	p := start(t)
	p.StallAfter(2)
	p.do("write a old; sync a; sync .; pwrite a 0 new")
	fmt.Fprintln(p.orders, "sync a")
	wait.Until(t, "the third sync to be held", func() bool { return p.Hits() > 0 })
	p.expectAfterPowerCut(map[string]string{"a": "old"})
}
