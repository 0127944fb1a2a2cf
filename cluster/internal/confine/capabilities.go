package confine

import (
	"errors"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/cap"
)

// What root needs to run another user's folder, on low ports, where tracing is restricted. Landlock bounds their use.
var harmless = []cap.Value{cap.DAC_OVERRIDE, cap.FOWNER, cap.NET_BIND_SERVICE, cap.SYS_PTRACE}

// dropCapabilities keeps a replica from the privilege of the gateway that it was started beside.
func dropCapabilities() error {
	held, kept := cap.GetProc(), cap.NewSet()
	for _, value := range harmless {
		if has, _ := held.GetFlag(cap.Permitted, value); has {
			kept.SetFlag(cap.Permitted, true, value)
			kept.SetFlag(cap.Effective, true, value)
		}
	}
	// Otherwise root would get them back from the next program that it runs.
	_, err := cap.Prctlw(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	return errors.Join(kept.SetProc(), err)
}
