//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// testTheImage packs a program as a release is, and unpacks it with other people's tools.
func testTheImage(t *testing.T, program string) {
	needs(t, "skopeo", "umoci", "fakeroot", "jq", "setcap")
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("it takes root on Linux to unpack an image and enter it")
	}
	folder := t.TempDir()
	archive, layout, bundle := filepath.Join(folder, "image.tar"), filepath.Join(folder, "oci:site"), filepath.Join(folder, "bundle")
	run := func(command ...string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
		return string(out)
	}
	run("../../.ci/image", archive, "0.0.0", program)
	run("skopeo", "--insecure-policy", "copy", "oci-archive:"+archive, "oci:"+layout)
	run("umoci", "unpack", "--image", layout, bundle)

	var config struct {
		Process struct {
			User      struct{ UID, GID uint32 }
			Args, Env []string
		}
	}
	if err := json.Unmarshal([]byte(run("cat", filepath.Join(bundle, "config.json"))), &config); err != nil {
		t.Fatal(err)
	}
	process, root := config.Process, filepath.Join(bundle, "rootfs")
	if process.User.UID == 0 || !strings.Contains(run("getcap", root+process.Args[0]), "cap_net_raw=p") {
		t.Errorf("it runs as root, or could not capture: %+v", process)
	}
	// A container has these mounted, and needs nothing else of its machine.
	for _, mount := range []string{"/proc", "/dev"} {
		run("mkdir", root+mount)
	}
	const enter = `mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot --userspec="$1" "$0" "${@:2}"`
	user := fmt.Sprint(process.User.UID, ":", process.User.GID)
	if err := exec.Command("unshare", "--mount", "true").Run(); err != nil {
		t.Skipf("this machine allows no mounts: %v", err)
	}
	out := run("unshare", "--mount", "bash", "-c", enter, root, user, process.Args[0], "demo", "--duration", "1ms")
	if !regexp.MustCompile(`[1-9][\d,]* exact values? checked, 0 outside`).MatchString(out) {
		t.Error(out)
	}
}
