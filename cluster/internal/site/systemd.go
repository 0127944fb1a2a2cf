package site

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The monitor needs ptrace and seccomp, so the units filter no system calls.
const unitTemplate = `[Unit]
Description=%s
Wants=network-online.target
After=network-online.target time-sync.target

[Service]
ExecStart=%s cluster %s
User=mvee
Restart=always
RestartSec=1
NoNewPrivileges=yes
PrivateTmp=yes
ProtectSystem=strict
ReadWritePaths=%s
%s
[Install]
WantedBy=multi-user.target
`

// FirewallGateway is the one gateway that needs a privilege. The hosts get none.
const FirewallGateway = "firewall"

const queuePrivilege = `AmbientCapabilities=CAP_NET_ADMIN
CapabilityBoundingSet=CAP_NET_ADMIN
`

func (s *Site) writeUnits(mvee string) error {
	dir := filepath.Join(s.Dir, "systemd")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	folder := unitWord(s.Dir)
	write := func(name, description, arguments, privileges string) error {
		unit := fmt.Sprintf(unitTemplate, description, unitWord(mvee), arguments, folder, privileges)
		return os.WriteFile(filepath.Join(dir, name), []byte(unit), 0o644)
	}
	var gatewayPrivileges string
	if s.Gateway == FirewallGateway {
		gatewayPrivileges = queuePrivilege
	}
	return errors.Join(
		write("mvee-host@.service", "mvee cluster: controller and replica %i", "host "+folder+" %i", ""),
		write("mvee-gateway.service", "mvee cluster: gateway", "gateway "+folder, gatewayPrivileges))
}

func unitWord(text string) string { return strconv.Quote(strings.ReplaceAll(text, "%", "%%")) }
