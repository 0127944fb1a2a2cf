package rules

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `# The office
pass established
drop from 10.0.0.66, 10.0.1.1-10.0.1.9
pass tcp,udp from 10.0.0.0/8,fd00::/8 port 1024-65535 to any port 53,443 # the web
pass ping to ::/0
pass icmpv6 type 133-137
`

func compile(t *testing.T, text string) Set {
	t.Helper()
	set, err := Compile("f", text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestEachErrorNamesItsLineAndCause(t *testing.T) {
	for line, cause := range map[string]string{
		"allow tcp":                     `not "allow"`,
		"pass tpc":                      `"tpc" is not a protocol`,
		"pass 44":                       "extension header",
		"pass tcp to":                   `ends after "to"`,
		"pass tcp to port":              `ends after "port"`,
		"pass tcp port 80":              `"port" is out of place`,
		"pass tcp to any from any":      `"from" is out of place`,
		"pass tcp to any from port 1":   `"from" is out of place`,
		"pass tcp to port 80 443":       `"443" is out of place`,
		"pass tcp to port 80,":          `"" is not a port`,
		"pass tcp to port 65536":        "up to 65535",
		"pass tcp to port 90-80":        "LOW-HIGH",
		"pass to port 80":               "needs the protocol",
		"pass tcp,icmp to port 80":      "needs the protocol",
		"pass icmp,icmpv6 type 8":       "either the protocol",
		"pass ping type 8":              "either the protocol",
		"pass from 10.0.0.1/8":          "write 10.0.0.0/8",
		"pass from 010.0.0.1":           "not an address",
		"pass from 10.0.0.9-10.0.0.1":   "not an address",
		"pass from fe80::1%eth0":        "not an address",
		"pass from ::ffff:10.0.0.1":     "write it as IPv4",
		"pass from 10.0.0.1 to fd00::1": "between an IPv4 and an IPv6",
		"drop icmp from fd00::1":        "icmp is for IPv4",
		"pass from \x1b[2J":             `"\x1b[2J"`,
	} {
		_, err := Compile("f", "pass\n\n"+line)
		if err == nil || !strings.HasPrefix(err.Error(), "f:3: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	clean, path := compile(t, sample), filepath.Join(t.TempDir(), "rules")
	for _, text := range []string{
		"\ufeff" + sample, wide, strings.TrimSpace(sample), strings.ToUpper(sample), sample + "# caf\xe9",
		strings.ReplaceAll(sample, "\n", "\r\n"), strings.ReplaceAll(sample, "\n", "\r"),
		strings.ReplaceAll(sample, "\n", "\u2028"), strings.ReplaceAll(sample, "\n", " \n\n\t"),
		strings.ReplaceAll(sample, " ", "\t"), strings.ReplaceAll(sample, " ", "\u00a0"),
	} {
		os.WriteFile(path, []byte(text), 0o600)
		if set, err := Read(path); err != nil || set.Count != 6 || !bytes.Equal(set.Compiled, clean.Compiled) {
			t.Errorf("%q: %d rules, %v", text, set.Count, err)
		}
	}
}

func TestTheLimitsAreRefusedByName(t *testing.T) {
	compile(t, strings.Repeat("pass\n", MaxRules))
	list := func(count int) string {
		var addresses []string
		for index := range count {
			addresses = append(addresses, netip.AddrFrom4([4]byte{10, 0, byte(index >> 8), byte(index)}).String())
		}
		return "drop from " + strings.Join(addresses, ",")
	}
	compile(t, list(30_000))
	for text, cause := range map[string]string{
		strings.Repeat("pass\n", MaxRules+1): fmt.Sprint("f:", MaxRules+1, ": there are more"), list(33_000): "1 MiB",
	} {
		if _, err := Compile("f", text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Error(err)
		}
	}
	for path, cause := range map[string]string{"/dev/zero": "at most 4 MiB", os.DevNull: "has no rules"} {
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Error(err)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		set, err := Compile("f", text)
		if err != nil && (!strings.HasPrefix(err.Error(), "f:") || strings.ContainsAny(err.Error(), "\x1b\r\x00")) {
			t.Errorf("%q", err)
		}
		if (set.Count == 0) != (len(set.Compiled) == 0) {
			t.Errorf("%+v", set)
		}
	})
}
