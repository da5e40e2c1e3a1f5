// Command launch runs a program on a fault disk. See [faultdisk.Disk.Command].
package main

import (
	"log"
	"os"
	"runtime"

	"github.com/tenure/tenure/cluster-test/internal/faultdisk"
)

// Only the main thread is killed along with the parent, so it is the one to exec.
func init() { runtime.LockOSThread() }

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: launch SOCKET PROGRAM [ARGUMENT...]")
	}
	log.Fatal(faultdisk.Exec(os.Args[1], os.Args[2:]))
}
