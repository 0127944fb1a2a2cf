package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTheFirewallsGatewayIsPrivileged(t *testing.T) {
	for _, gateway := range []string{"", FirewallGateway} {
		site := &Site{Dir: t.TempDir(), Gateway: gateway}
		if err := site.writeUnits("/bin/true"); err != nil {
			t.Fatal(err)
		}
		for name, wanted := range map[string]bool{"mvee-host@.service": false, "mvee-gateway.service": gateway != ""} {
			unit, err := os.ReadFile(filepath.Join(site.Dir, "systemd", name))
			if err != nil || strings.Contains(string(unit), "\nAmbientCapabilities=CAP_NET_ADMIN\n") != wanted {
				t.Errorf("%s for the gateway %q: %v\n%s", name, gateway, err, unit)
			}
		}
	}
}
