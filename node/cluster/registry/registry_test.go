package registry_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/cluster/store"
)

const format registry.Format = 1

// notes are a kind of setting that is only text, of which one is built in.
type notes struct {
	*registry.Registry[string, string]
	t      *testing.T
	ledger *ledger.Ledger
	told   []string
}

func (*notes) Load(e registry.Entry[string]) (string, error) {
	text, err := format.OpenText(e.Text)
	return e.Name + "=" + text, err
}

func (*notes) Gather(usable []string, unusable map[string]string) *string {
	return new(fmt.Sprint(usable, unusable))
}

func (*notes) Undeletable(name string, stored []string, _ *string) error {
	return fmt.Errorf("%s is not in %v", name, stored)
}

func newNotes(t *testing.T, s *store.Store, useExcess bool) *notes {
	l, err := ledger.Open(s)
	if err != nil {
		t.Fatal(err)
	}
	n := &notes{t: t, ledger: l}
	n.Registry = registry.New(l, registry.Config{
		Kind: ledger.Rules, BuiltIns: []registry.BuiltIn{{Name: "own", Text: "1 x"}}, Limit: 3, UseExcess: useExcess,
		TooMany: errors.New("at most 3"), NamedTwice: "%s twice",
		Unusable: func(name string, _ error) { n.told = append(n.told, name) },
	}, n)
	n.Refresh()
	return n
}

// apply takes notes like a=text, and gives their outcomes or the refusal.
func (n *notes) apply(request string) string {
	given := strings.Fields(request)
	applied, err := n.ApplyChecked(secret.Credential{}, len(given), func(i int, _ map[string]string) (registry.Draft, error) {
		name, text, found := strings.Cut(given[i], "=")
		if !found {
			return registry.Draft{}, errors.New("no text")
		}
		return registry.Draft{Name: name, Text: format.SealText(text)}, nil
	})
	n.Refresh()
	if err != nil {
		return fmt.Sprint(status.Code(err), ": ", err)
	}
	var outcomes []string
	for _, a := range applied {
		outcomes = append(outcomes, a.GetName()+" "+a.GetOutcome())
	}
	return strings.Join(outcomes, ", ")
}

func (n *notes) put(kind ledger.Kind, name, text string) {
	if err := n.ledger.Put(kind, name, text); err != nil {
		n.t.Fatal(err)
	}
	n.Refresh()
}

func TestARequestIsAppliedWholeOrNotAtAll(t *testing.T) {
	n := newNotes(t, nil, false)
	long := "b=" + strings.Repeat("x", ledger.MaxValue)
	for _, step := range []struct{ request, result, notes string }{
		{"a=1 own=x", "a created, own unchanged", "[a=1 own=x]"},
		{"a=2 b", "InvalidArgument: no text", "[a=1 own=x]"},
		{"b=1 b=2", "InvalidArgument: b twice", "[a=1 own=x]"},
		{"a=2 " + long, "InvalidArgument: b takes over 64 KiB to store; shorten it", "[a=1 own=x]"},
		{"b=1 c=1", "InvalidArgument: at most 3", "[a=1 own=x]"},
		{"b=1 a=2", "b created, a changed", "[a=2 b=1 own=x]"},
		{"own=y", "own changed", "[a=2 b=1 own=y]"},
	} {
		if got := n.apply(step.request); got != step.result || *n.Current() != step.notes+" map[]" {
			t.Errorf("%.20s: got %s with %s, want %s with %s", step.request, got, *n.Current(), step.result, step.notes)
		}
	}
}

func TestDeletingRestoresWhatIsBuiltIn(t *testing.T) {
	n := newNotes(t, nil, false)
	n.apply("a=1 own=y")
	for _, step := range []struct {
		typed, name string
		restored    bool
		code        codes.Code
	}{
		{" OWN ", "own", true, codes.OK},
		{"own", "", false, codes.FailedPrecondition},
		{"a", "a", false, codes.OK},
		{"a", "", false, codes.NotFound},
	} {
		name, restored, err := n.Delete(secret.Credential{}, step.typed)
		if name != step.name || restored != step.restored || status.Code(err) != step.code {
			t.Errorf("%+v: got %q, %v, %v", step, name, restored, err)
		}
	}
	n.Refresh()
	if got := *n.Current(); got != "[own=x] map[]" {
		t.Error(got)
	}
}

func TestAChangeIsOnTheDiskOnceItIsAcknowledged(t *testing.T) {
	s, err := store.Open(t.TempDir(), "a")
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	n := newNotes(t, s, false)
	n.apply("a=1 b=2")
	if got := *newNotes(t, s, false).Current(); got != "[own=x a=1 b=2] map[]" {
		t.Error(got)
	}
	_, _, err = n.Delete(secret.Credential{}, "a")
	if got := *newNotes(t, s, false).Current(); got != "[own=x b=2] map[]" || err != nil {
		t.Error(got, err)
	}
}

func TestWhatANodeCannotUseIsKeptAndToldOfOnce(t *testing.T) {
	n := newNotes(t, nil, false)
	n.put(ledger.Rules, "own", "2 later")
	n.put(ledger.Rules, "a", "1 x")
	got := *n.Current()
	if !strings.HasPrefix(got, "[a=x] map[own:it is stored in format 2") || len(n.told) != 1 {
		t.Errorf("got %s, and was told of %v", got, n.told)
	}
}

func TestWritersAtSeveralNodesCanPassTheLimit(t *testing.T) {
	for useExcess, want := range map[bool]string{
		false: "[own=x a=1 b=1] map[c:at most 3]",
		true:  "[own=x a=1 b=1 c=1] map[]",
	} {
		n := newNotes(t, nil, useExcess)
		for _, name := range []string{"c", "b", "a"} {
			n.put(ledger.Rules, name, "1 1")
		}
		if got := n.apply("a=1"); got != "a unchanged" || *n.Current() != want {
			t.Errorf("got %s with %s, want %s", got, *n.Current(), want)
		}
	}
}

func TestOnlyItsOwnKindChangesARegistry(t *testing.T) {
	n := newNotes(t, nil, false)
	changed, before := n.Changed(), n.Current()
	closed := func() bool {
		select {
		case <-changed:
			return true
		default:
			return false
		}
	}
	n.put(ledger.Firing, "a", "1 x")
	if closed() || n.Current() != before {
		t.Error("an incident changed the notes")
	}
	n.put(ledger.Rules, "a", "1 x")
	if !closed() || n.Current() == before {
		t.Error("a note did not")
	}
}

func TestAnEnvelopeOpensOnlyIfAllOfItIsKnown(t *testing.T) {
	type fields struct {
		Rule registry.Message `json:"rule"`
	}
	const sealed = `{"format":1,"rule":{"name":"a<b","resolve_after_s":5}}` + "\n"
	text, err := format.Seal(fields{registry.Message{Message: &treelinev1.AlertRule{Name: "a<b", ResolveAfterS: 5}}})
	if text != sealed {
		t.Errorf("got %q, %v", text, err)
	}
	for entry, opens := range map[string]bool{
		sealed:                                   true,
		`{"format":2,"rule":{"name":"a<b"}}`:     false,
		`{"format":1,"rule":{"later":"s3cret"}}`: false,
		`s3cret`:                                 false,
	} {
		rule := &treelinev1.AlertRule{}
		err := format.Open(entry, &fields{registry.Message{Message: rule}})
		if (err == nil) != opens || opens && rule.GetName() != "a<b" || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%s: got %v, %v", entry, rule, err)
		}
	}
}
