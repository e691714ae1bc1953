package floodbench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/node/sleep"
	"github.com/treeline-net/treeline/testnet/surge"
)

const (
	firstPort = 6343 // the namespace is its own, so none is taken
	// startTime is how long the programs are given to listen, and lastWord to raise what they have been sent.
	startTime, lastWord = 10 * time.Second, 3 * time.Second
)

// sharedSettings have it watch what comes in by sFlow, and contact nothing.
const sharedSettings = `disable_usage_report = on
enable_api = off
prometheus = off
sflow = on
sflow_host = 127.0.0.1
monitor_local_ip_addresses = off
enable_connection_tracking = off
process_incoming_traffic = on
process_outgoing_traffic = off
enable_ban = on
enable_ban_ipv6 = on
ban_time = 1900
ban_details_records_count = 2
speed_calculation_delay = 1
`

// notifyScript is called with an address, a direction, a rate and an action.
const notifyScript = `#!/bin/sh
[ "$4" = ban ] && echo "$(date +%s%N) $1" >> "$(dirname "$0")/bans"
cat > /dev/null
`

// tryFastnetmon runs it once for each setting, side by side. Each gets the datagrams of all the sites.
func tryFastnetmon(ctx context.Context, play *surge.Play, scratch string) ([]*Result, error) {
	if err := checkAlone(); err != nil {
		return nil, err
	}
	settings := settingsFor(play)
	folderOf := func(i int) string { return filepath.Join(scratch, fmt.Sprint("fastnetmon", i)) }
	var collectors []netip.AddrPort
	for i, s := range settings {
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(firstPort+i))
		program, err := startFastnetmon(ctx, folderOf(i), address.Port(), play, s)
		if err != nil {
			return nil, fmt.Errorf("cannot run fastnetmon, which Debian has in a package of that name: %w", err)
		}
		defer func() {
			_ = program.Process.Kill() // it may have ended, which send has reported then
			_ = program.Wait()
		}()
		collectors = append(collectors, address)
	}
	start := time.Now().Add(startTime)
	if err := send(ctx, play.Exports(), start, collectors); err != nil {
		return nil, err
	}
	var results []*Result
	for i, s := range settings {
		alarms, err := readBans(filepath.Join(folderOf(i), "bans"), start)
		if err != nil {
			return nil, err
		}
		results = append(results, score("fastnetmon", s.name, play, alarms))
	}
	return results, nil
}

// checkAlone makes sure that another's program, which is being told of attacks, can tell nobody.
func checkAlone() error {
	all, err := net.Interfaces()
	up := slices.DeleteFunc(all, func(i net.Interface) bool { return i.Flags&net.FlagUp == 0 })
	if err == nil && (len(up) != 1 || up[0].Flags&net.FlagLoopback == 0) {
		return errors.New("fastnetmon is run only where loopback is the one network; try " +
			"unshare -rn sh -c 'ip link set lo up && treeline bench floods --fastnetmon'")
	}
	return err
}

func startFastnetmon(ctx context.Context, folder string, port uint16, play *surge.Play, s setting) (*exec.Cmd, error) {
	in := func(name string) string { return filepath.Join(folder, name) }
	var networks []string
	for _, scene := range append([]*surge.Scene{play.Usual}, play.Scenes...) {
		if local := scene.Local.String(); !slices.Contains(s.exempt, local) {
			networks = append(networks, local)
		}
	}
	var config strings.Builder
	fmt.Fprintf(&config, "%s%ssflow_port = %d\n", sharedSettings, s.lines, port)
	files := []string{"networks_list", "white_list", "notify_script", "cli_stats_file", "cli_stats_ipv6_file"}
	for _, name := range files {
		fmt.Fprintf(&config, "%s_path = %s\n", name, in(name))
	}
	err := os.Mkdir(folder, 0o700)
	for name, text := range map[string]string{
		"config": config.String(), "notify_script": notifyScript, "bans": "", "white_list": "",
		"networks_list": strings.Join(slices.Compact(networks), "\n") + "\n",
	} {
		err = errors.Join(err, os.WriteFile(in(name), []byte(text), 0o700))
	}
	if err != nil {
		return nil, err
	}
	program := exec.CommandContext(ctx, "fastnetmon",
		"--configuration_file", in("config"), "--log_file", in("log"), "--disable_pid_logic")
	return program, program.Start()
}

// send plays the datagrams at their own pace. It fails if a collector does not listen.
func send(ctx context.Context, exports []surge.Export, start time.Time, collectors []netip.AddrPort) error {
	var sockets []*net.UDPConn
	for _, address := range collectors {
		socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(address))
		if err != nil {
			return err
		}
		defer socket.Close()
		sockets = append(sockets, socket)
	}
	for _, e := range exports {
		if !sleep.For(ctx, time.Until(start.Add(e.At))) {
			return ctx.Err()
		}
		for _, socket := range sockets {
			if _, err := socket.Write(e.Data); err != nil {
				return fmt.Errorf("fastnetmon does not listen: %w", err)
			}
		}
	}
	sleep.For(ctx, lastWord)
	return ctx.Err()
}

func readBans(path string, start time.Time) (alarms []alarm, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		var at int64
		var host string
		_, scanErr := fmt.Sscan(line, &at, &host)
		address, parseErr := netip.ParseAddr(strings.TrimSuffix(host, "/128"))
		if scanErr != nil || parseErr != nil {
			return nil, fmt.Errorf("fastnetmon has banned %q, which is no address", line)
		}
		alarms = append(alarms, alarm{target: netip.PrefixFrom(address, address.BitLen()), at: time.Unix(0, at).Sub(start)})
	}
	return alarms, err
}
