package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func create(t testing.TB) *Site {
	site, err := Create(filepath.Join(t.TempDir(), "a site"), Plan{Epoch: time.Minute, Replicas: 6, Mvee: "/bin/true"})
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("expected an error that says %q, got %v", text, err)
	}
}

func TestQuorumsIntersectAndStayAvailable(t *testing.T) {
	for replicas := MinReplicas; replicas <= MaxReplicas; replicas++ {
		config := Config{Hosts: make([]Host, replicas)}
		faults, commit, read := config.Faults(), config.CommitQuorum(), config.ReadQuorum()
		honestAndUp := replicas - faults - 1
		if commit < 2*faults+1 || commit+read-replicas <= faults || max(commit, read) > honestAndUp {
			t.Errorf("%d replicas: t = %d, commit quorum %d, read quorum %d", replicas, faults, commit, read)
		}
	}
}

func TestBadPlansAreRefusedAndLeaveNothing(t *testing.T) {
	six := func(last string) []string { return []string{"a", "b", "c", "d", "::1", last} }
	for reason, plan := range map[string]Plan{
		"6 to 64 replicas":    {Replicas: 4, Epoch: time.Minute},
		"at least 1s":         {Replicas: 6, Epoch: time.Millisecond},
		"6 hosts are named":   {Replicas: 7, Epoch: time.Minute, Hosts: six("f")},
		"needs a port":        {Replicas: 6, Epoch: time.Minute, Hosts: six("f:65535")},
		"not HOST or":         {Replicas: 6, Epoch: time.Minute, Hosts: six("")},
		"two hosts would use": {Replicas: 6, Epoch: time.Minute, Hosts: six("a:7402")},
	} {
		dir := filepath.Join(t.TempDir(), "site")
		_, err := Create(dir, plan)
		expectError(t, err, reason)
		if _, err := os.Stat(dir); err == nil {
			t.Error("a folder was left after: ", reason)
		}
	}
	_, err := Create(create(t).Dir, Plan{Replicas: 6, Epoch: time.Minute})
	expectError(t, err, "is not empty")
}

func TestADamagedConfigurationNamesTheCause(t *testing.T) {
	site := create(t)
	good, _ := os.ReadFile(site.configFile())
	for reason, change := range map[string][2]string{
		"has version 2":      {`"version": 1`, `"version": 2`},
		`unknown field`:      {`"epoch"`, `"epok"`},
		"missing unit":       {`"1m0s"`, `"60"`},
		"hexadecimal digits": {`"id": "`, `"id": "0`},
		"is used twice":      {site.Hosts[1].EngineAddress, site.Hosts[0].EngineAddress},
		"is not HOST:PORT":   {site.Hosts[1].EngineAddress, ":1"},
	} {
		os.WriteFile(site.configFile(), []byte(strings.Replace(string(good), change[0], change[1], 1)), 0o644)
		_, err := Load(site.Dir)
		expectError(t, err, reason)
	}
}

func TestAKeyMustBePrivateAndTheRightOne(t *testing.T) {
	site, other := create(t), create(t)
	os.Chmod(site.clientKeyFile(), 0o644)
	_, err := site.ClientKey()
	expectError(t, err, "chmod 600")
	os.Rename(other.controllerKeyFile(0), site.controllerKeyFile(0))
	_, err = site.ControllerKey(0)
	expectError(t, err, "is not the key")
	_, err = site.ControllerKey(6)
	expectError(t, err, "no host 6")
}

func TestTheUnitQuotesItsFolder(t *testing.T) {
	site := create(t)
	unit, _ := os.ReadFile(filepath.Join(site.Dir, "systemd", "mvee-host@.service"))
	if !strings.Contains(string(unit), `ExecStart="/bin/true" cluster host "`+site.Dir+`" %i`) {
		t.Error(string(unit))
	}
}

func FuzzConfig(f *testing.F) {
	good, _ := os.ReadFile(create(f).configFile())
	f.Add(good)
	f.Fuzz(func(t *testing.T, data []byte) {
		var config Config
		if parseJSON(data, &config) == nil && config.check() == nil && config.Faults() < 1 {
			t.Error("accepted a cluster that tolerates no fault")
		}
	})
}

func FuzzPlace(f *testing.F) {
	f.Add("example:7000")
	f.Add("[::1]:7000")
	f.Fuzz(func(t *testing.T, place string) {
		if name, port, err := parsePlace(place, portsPerHost); err == nil && (name == "" || port < 1 || port+portsPerHost > 1<<16) {
			t.Errorf("%q gave %q and %d", place, name, port)
		}
	})
}
