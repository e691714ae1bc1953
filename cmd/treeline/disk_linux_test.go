package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAFullDiskShowsUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	c := &securedCluster{t: t, folder: t.TempDir()}
	n := c.node("a", "--http 127.0.0.1:0")
	address := regexp.MustCompile(`url=(\S+)`)
	if !address.MatchString(c.said.String()) {
		n.await(address.String())
	}
	url := address.FindStringSubmatch(c.said.String())[1]
	awaitPage := func(path, pattern string) {
		t.Helper()
		for giveUp := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
			response, err := http.Get(url + path)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			got := fmt.Sprintf("%d %s", response.StatusCode, body)
			if regexp.MustCompile(pattern).MatchString(got) {
				return
			}
			if time.Now().After(giveUp) {
				t.Fatalf("%s gives %s, want %s", path, got, pattern)
			}
		}
	}
	limitFiles := func(size uint64) {
		if err := unix.Prlimit(n.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	const series = `treeline_node_file_failing\{file="history.db"\} %d\ntreeline_node_file_failing\{file="node.db"\} %[1]d\n`

	awaitPage("/healthz", "^200 ok\n$")
	limitFiles(0)
	c.save("mine.yaml", "{name: mine, value: bytes}")
	_, _ = c.start("metric apply @mine.yaml --node " + n.listen).finish() // which gives node.db something to write
	awaitPage("/healthz", "^503 node.db and history.db cannot be written")
	awaitPage("/metrics?metric=", fmt.Sprintf(series, 1))
	c.awaitOutput("status --node "+n.listen, `(?s)Disk +node.db cannot be written.*Disk +history.db cannot be written.*too\s+large`)

	limitFiles(unix.RLIM_INFINITY)
	awaitPage("/healthz", "^200 ok\n$")
	awaitPage("/metrics?metric=", fmt.Sprintf(series, 0))
}
