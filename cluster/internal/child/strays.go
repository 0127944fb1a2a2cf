package child

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// started has the children that are a Process.
var started = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

// AdoptOrphans makes this process the parent of each descendant whose own parent ends.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// KillStrays follows AdoptOrphans. It ends all that a Process has left behind, even in another group and session.
// A Process that goes on must adopt its own orphans.
func KillStrays() {
	started.Lock()
	defer started.Unlock()
	for strays := listStrays(); len(strays) > 0; strays = listStrays() {
		for _, pid := range strays {
			unix.Kill(pid, unix.SIGKILL)
		}
		for _, pid := range strays {
			unix.Wait4(pid, nil, unix.WALL, nil)
		}
	}
}

func listStrays() (pids []int) {
	parentLine := fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if status, _ := os.ReadFile(path); bytes.Contains(status, parentLine) && !started.pids[pid] {
			pids = append(pids, pid)
		}
	}
	return pids
}
