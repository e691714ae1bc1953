package nodecmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/node/config"
)

func saveConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A flag that is added with no config.MarkPaths would depend on where the node is started.
func TestEveryPathIsRelativeToTheConfigFile(t *testing.T) {
	paths := 0
	Command().Flags().VisitAll(func(flag *pflag.Flag) {
		takes, _ := pflag.UnquoteUsage(flag)
		if flag.Name == config.FileFlag || takes != "file" && takes != "folder" {
			return
		}
		paths++
		file, flags := saveConfig(t, flag.Name+": here"), Command().Flags()
		if err := flags.Set(config.FileFlag, file); err != nil {
			t.Fatal(err)
		}
		_, err := config.Apply(flags)
		got := flags.Lookup(flag.Name).Value.String()
		if err != nil || got != filepath.Join(filepath.Dir(file), "here") {
			t.Errorf("%s is %q, %v", flag.Name, got, err)
		}
	})
	if paths == 0 {
		t.Error("no flag takes a path")
	}
}

func TestAWrongSettingIsFoundAtItsLine(t *testing.T) {
	for _, line := range []string{
		"listen: nowhere", "gossip: nowhere", "http: nowhere", "join: nowhere", "advertise: nowhere",
		"window: 1d", "owns: colour == 1", "workers: 1", "weights: {bulk: 0}", "queues: {bulk: 0}",
		"data: t.yaml", "key-files: t.yaml", "read: absent.pcap", "read: ''", "interface: absent0", "shards: 2",
		"flows: nowhere", "exporters: 127.0.0.1", "sampling-rate: 10", "tls-cert: a.pem", "tls-key: a.pem",
		"secret-file: absent", "history-mb: 1.5MB",
	} {
		file, cmd := saveConfig(t, "site: a\n"+line), ConfigCommand()
		cmd.SilenceErrors, cmd.SilenceUsage = true, true
		cmd.SetArgs([]string{"check", file})
		err := cmd.ExecuteContext(t.Context())
		if err == nil || !strings.HasPrefix(err.Error(), file+":2: ") {
			t.Errorf("%s gives %v", line, err)
		}
	}
}
