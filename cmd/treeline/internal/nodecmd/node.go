// Package nodecmd has the commands node, config and health. It turns flags, variables and the
// config file into a node.Config, and runs the node.
package nodecmd

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// Command returns "treeline node".
func Command() *cobra.Command {
	var flags nodeFlags
	cmd := &cobra.Command{
		Use:   "node --site NAME",
		Short: "Run the node of one capture site",
		Long: `Node runs one site until it is interrupted. It measures the site's traffic, takes
its part in adding up every metric, and answers queries for any zone.

The site's name is a path, and every prefix of it is a zone: jp/chubu/nagaoka is
in jp/chubu, jp and /. Without an invitation or the cluster's secret, a node
listens on loopback only.

Every flag is also a key of the --config file, and a variable like TREELINE_SITE.
Flags win over variables, and those over the file.`,
		Example: `  treeline node --site jp/chubu/nagaoka --interface eth1
  treeline node --config /etc/treeline/treeline.yaml
  treeline node --site jp/kinki/osaka --flows 0.0.0.0:2055 --exporters 192.0.2.0/28
  treeline node --site jp/kanto/tokyo --read tokyo.pcap.gz --join 127.0.0.1:7401 \
      --listen 127.0.0.1:7410 --gossip 127.0.0.1:7411 --http 127.0.0.1:7412
  treeline node --site us/east/nyc --read - --invitation-file nyc.invitation \
      --listen 0.0.0.0:7400 --gossip 0.0.0.0:7401 --join 192.0.2.1:7401
  treeline node --site us/east/cabinet7 --interface eth1 \
      --invitation-file cabinet7.invitation --dial-out 192.0.2.1:7400
  tcpdump -i eth0 -s 128 --immediate-mode -U -w - | treeline node --site lab/rack1 --read -`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := configured(cmd, flags.run)
			return err
		},
	}
	flags.register(cmd)
	return cmd
}

// nodeFlags are a node's settings, from wherever they come.
type nodeFlags struct {
	config          node.Config
	site            string
	input           inputFlags
	judging         cli.JudgingFlags
	verbose, asJSON bool
}

func (f *nodeFlags) run(cmd *cobra.Command) (err error) {
	if err := f.complete(cmd); err != nil {
		return err
	}
	f.config.Input, err = f.input.open(cmd)
	if err != nil {
		return err
	}
	defer f.config.Input.Close()
	n, err := node.New(f.config)
	if err != nil {
		return err
	}
	return n.Run(cmd.Context())
}

// complete fills in the parts of the config that no flag sets directly. It leaves nothing open.
func (f *nodeFlags) complete(cmd *cobra.Command) (err error) {
	config := &f.config
	if !cmd.Flags().Changed("site") {
		return errors.New("a node needs a name; give one with --site, like --site jp/chubu/nagaoka, or as site in its config")
	}
	config.Site, err = dht.ParseSite(f.site)
	if err != nil {
		return setting.Blame("site", err)
	}
	if config.Data == "" {
		if err := config.UseDefaultData(); err != nil {
			return err
		}
	}
	config.Log = newLogger(cmd, f.verbose, f.asJSON)
	config.Judging, err = f.judging.Judging()
	return err
}

func (f *nodeFlags) register(cmd *cobra.Command) {
	flags, settings := cmd.Flags(), &f.config
	configFlag(cmd)
	flags.StringVar(&f.site, "site", "", "the site's `name`, like jp/chubu/nagaoka")
	f.input.register(cmd)
	flags.StringSliceVar(&settings.Join, "join", nil, "the gossip `address` of a node in the cluster; may be repeated")
	flags.StringSliceVar(&settings.DialOut, "dial-out", nil,
		"in place of --join, for a site that nobody can call: the listen `address` of another node; may be repeated")
	flags.StringVar(&settings.Listen, "listen", api.DefaultAddress,
		"the `address` for gRPC, from clients and other nodes")
	flags.StringVar(&settings.Gossip, "gossip", node.DefaultGossip,
		"the `address` for gossip, by which nodes find each other")
	flags.StringVar(&settings.HTTP, "http", node.DefaultHTTP,
		"the `address` of the web page, the JSON API and /metrics; empty for none")
	flags.StringVar(&settings.PageURL, "page-url", "",
		"the `URL` at which people open the web page, for the links in notices; by default, that of --http")
	flags.StringVar(&settings.Advertise, "advertise", "",
		"the `IP` address at which other nodes reach this one, on a host that has several")
	flags.StringVar(&settings.InvitationFile, "invitation-file", "",
		"the site's invitation, from \"treeline invite\", in a private `file`; the node takes it up once")
	flags.StringVar(&settings.SecretFile, "secret-file", "",
		"in place of an invitation, the cluster's secret, from \"treeline keygen\", in a private `file`")
	flags.StringVar(&settings.CertFile, "tls-cert", "", "your own certificate for the public ports, in a PEM `file`")
	flags.StringVar(&settings.KeyFile, "tls-key", "", "the PEM `file` of that certificate's key")
	flags.StringVar(&settings.Data, "data", "", "the `folder` for the list of sites, baselines, history and kept flows "+
		"(default: treeline/sites/NAME in the user's state folder, like ~/.local/state)")
	config.MegabytesVar(flags, &settings.HistoryMB, "history-mb", node.DefaultHistoryMB,
		"the most `megabytes` that past answers may take in --data, or a size like 2GB; 0 keeps none")
	config.MegabytesVar(flags, &settings.KeepMB, "keep-mb", kept.DefaultMB,
		"the most `megabytes` that kept flows may take in --data, or a size like 200GB; 0 keeps none")
	config.DurationVar(flags, &settings.KeepFor, "keep-for", kept.DefaultAge,
		"how long kept flows stay after they were stored; 0 for as long as there is room")
	flags.BoolVar(&settings.DeclinesHosting, "decline-hosting", false,
		"add up a zone's numbers here only if no other site of it can; for a thin link")
	config.DurationVar(flags, &settings.Window, "window", builtin.DefaultWindow,
		"how far back the built-in metrics count; the same on every node")
	flags.BoolVar(&settings.KeepDuplicates, "keep-duplicates", false, "count the copies that a mirror port makes")
	flags.StringVar(&settings.Owns, "owns", "",
		"count for the zones only what this `predicate` picks, like 'vlan == 7'; for prefixes, see treeline serves")
	flags.StringVar(&settings.KeyFiles, "key-files", "",
		"the `folder` of the prefix groups and MMDB files that metrics name (default: keys in --data)")
	f.judging.Register(flags)
	admissionFlags(flags, &settings.Admission)
	flags.BoolVar(&f.verbose, "verbose", false, "also log gossip, and every stream that ends")
	flags.BoolVar(&f.asJSON, "json", false, "log JSON lines")
	config.MarkPaths(flags, "read", "invitation-file", "secret-file", "tls-cert", "tls-key", "data", "key-files")
	config.MarkPairs(flags, "sampling-rate", "weights", "queues")
}

func newLogger(cmd *cobra.Command, verbose, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Value.Kind() == slog.KindTime {
			attr.Value = slog.TimeValue(attr.Value.Time().UTC())
		}
		return attr
	}}
	if verbose {
		options.Level = slog.LevelDebug
	}
	if asJSON {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}
