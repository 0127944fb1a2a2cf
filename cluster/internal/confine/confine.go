// Package confine keeps a replica from its controller's key, and a service from its replica's files.
package confine

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlockcall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"mvee/cluster/internal/install"
)

// Available tells whether the kernel has Landlock. Version 1 is of no use: it forbids moving a file between folders.
func Available() bool {
	version, err := landlockcall.LandlockGetABIVersion()
	return err == nil && version >= 2
}

// Replica lets this process and its children write only the given folder, and read only that, the executable and
// the system's programs. They can no longer trace other processes, nor on Linux 6.12 and later signal them.
func Replica(layout install.Layout, dir, executable string) error {
	config := landlock.V6.BestEffort()
	if err := errors.Join(dropCapabilities(), config.RestrictScoped()); err != nil {
		return fmt.Errorf("cannot confine the process: %w", err)
	}
	err := config.RestrictPaths(
		landlock.RWDirs(dir).WithRefer(),
		landlock.RWFiles("/dev/null"),
		landlock.ROFiles(executable, layout.Self),
		landlock.RODirs("/proc", "/sys/devices/system/cpu", "/lib", "/lib64", "/bin", "/usr/lib", "/usr/bin",
			filepath.Join(layout.Prefix, "bin"), filepath.Join(layout.Prefix, "lib", "mvee"),
			filepath.Join(layout.Prefix, "share", "mvee")).IgnoreIfMissing(),
		landlock.ROFiles("/dev/urandom", "/etc/ld.so.cache", "/etc/localtime",
			"/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf").IgnoreIfMissing())
	if err != nil {
		return fmt.Errorf("cannot confine the process: %w", err)
	}
	return nil
}

// Service is Replica, without TCP on Linux 6.7 and later.
func Service(layout install.Layout, dir, executable string) error {
	if err := landlock.V6.BestEffort().RestrictNet(); err != nil {
		return fmt.Errorf("cannot take the network from the service: %w", err)
	}
	return Replica(layout, dir, executable)
}
