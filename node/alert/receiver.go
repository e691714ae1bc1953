package alert

import (
	"net/url"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// Limits on an alert's receivers.
const (
	MaxReceivers = 4
	MaxURL       = 2048
)

// The kinds of receiver.
const (
	webhook      = "webhook"
	alertmanager = "alertmanager"
)

// receiversOf lists a rule's receivers, the first included.
func receiversOf(w *treelinev1.AlertRule) []*treelinev1.AlertReceiver {
	first := &treelinev1.AlertReceiver{Receiver: w.GetReceiver(), Url: w.GetUrl()}
	return append([]*treelinev1.AlertReceiver{first}, w.GetMoreReceivers()...)
}

func addReceiver(w *treelinev1.AlertRule, kind, address string) {
	if w.Receiver == "" {
		w.Receiver, w.Url = kind, address
		return
	}
	w.MoreReceivers = append(w.MoreReceivers, &treelinev1.AlertReceiver{Receiver: kind, Url: address})
}

func checkReceivers(w *treelinev1.AlertRule) error {
	for _, more := range w.MoreReceivers {
		more.Receiver = spelling.Tidy(more.Receiver)
	}
	seen := map[string]bool{}
	for n, to := range receiversOf(w) {
		switch {
		case to.Receiver != webhook && to.Receiver != alertmanager:
			return wrong("receiver", "there is none; give a URL under webhook or alertmanager")
		case !validURL(to.Url):
			return wrong(to.Receiver, "give a URL like https://host:port/path, of up to %d bytes, "+
				"with any odd characters percent-encoded; write several like [URL, URL]", MaxURL)
		case seen[to.Url]:
			return wrong(to.Receiver, "the same URL is given twice; remove one")
		case n == MaxReceivers:
			return wrong(to.Receiver, "an alert may have %d receivers; write a second alert for the rest", MaxReceivers)
		}
		seen[to.Url] = true
	}
	return nil
}

func validURL(text string) bool {
	u, err := url.Parse(text)
	isHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
	return isHTTP && len(text) <= MaxURL && !strings.Contains(text, " ")
}

// perReceiver gives a copy of the rule for each receiver, with that one alone. Each copy has
// an evaluator and a checkpoint of its own, so that a dead receiver holds up no other.
func (r *rule) perReceiver() (copies []*rule) {
	for _, to := range receiversOf(r.written) {
		single := *r
		single.written = proto.CloneOf(r.written)
		single.written.Receiver, single.written.Url, single.written.MoreReceivers = to.Receiver, to.Url, nil
		copies = append(copies, &single)
	}
	return copies
}

// receiverID names a rule's first receiver between nodes, so that no call can choose a URL.
func (r *rule) receiverID() uint64 {
	return xxhash.Sum64String(r.written.GetReceiver() + " " + r.written.GetUrl())
}
