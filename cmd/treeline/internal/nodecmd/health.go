package nodecmd

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node"
)

const (
	healthTimeout = 5 * time.Second
	maxHealthText = 1 << 10
)

// HealthCommand returns "treeline health".
func HealthCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check that a node runs and can write its files",
		Long: `Health asks the node on this machine for /healthz, and fails unless that is ok. It
needs no token, so it serves as a container's health check. A node that is cut off
from the others is healthy, since it goes on measuring.`,
		Example: `  treeline health
  treeline health --http 0.0.0.0:7402`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkHealth(cmd, address); err != nil {
				return err
			}
			return show.Printf(cmd.OutOrStdout(), "ok\n")
		},
	}
	cmd.Flags().StringVar(&address, "http", node.DefaultHTTP, "the node's --http `address`")
	return cmd
}

func checkHealth(cmd *cobra.Command, address string) error {
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return fmt.Errorf("--http %q is no address; give the node's own, like %s", address, node.DefaultHTTP)
	}
	scheme := "https://"
	if at.IP.IsLoopback() {
		scheme = "http://"
	}
	request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, scheme+at.String()+"/healthz", nil)
	if err != nil {
		return err
	}
	// It sends no credential, and a node's certificate need not name this address.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	client := http.Client{Transport: transport, Timeout: healthTimeout}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("no node answers: %w; check that it runs, with the same --http", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxHealthText)) // the status is the verdict
	return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(text)))
}
