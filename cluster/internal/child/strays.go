package child

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process the parent of each descendant whose own parent ends.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// KillDescendants follows AdoptOrphans, and reaches even a process that has left its group and session.
// No Process may be running.
func KillDescendants() {
	for children := listChildren(); len(children) > 0; children = listChildren() {
		for _, pid := range children {
			unix.Kill(pid, unix.SIGKILL)
		}
		for _, pid := range children {
			unix.Wait4(pid, nil, unix.WALL, nil)
		}
	}
}

func listChildren() (pids []int) {
	parentLine := fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		if status, _ := os.ReadFile(path); bytes.Contains(status, parentLine) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
