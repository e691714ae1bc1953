package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/treeline-net/treeline/api/secret"
)

// An invited node's papers are in FileName. Those from a new invitation are on trial, in a file of
// their own, until another node accepts them. So a wrong invitation never costs a site the identity
// that it has, and a crash never costs it the key to which its invitation is bound.
const (
	FileName  = "identity"
	trialName = "identity.new"
)

// Has reports whether a node has a credential, without reading it.
func (c Config) Has() bool { return c.SecretFile != "" || c.InvitationFile != "" || isStored(c.Data) }

func isStored(data string) bool {
	return data != "" && (exists(filepath.Join(data, FileName)) || exists(filepath.Join(data, trialName)))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (i *Identity) path(name string) string { return filepath.Join(i.config.Data, name) }

// stored returns nil if there is no such file.
func (i *Identity) stored(name string) (secret.Papers, error) {
	if !exists(i.path(name)) {
		return nil, nil
	}
	return secret.ReadPapers(i.path(name))
}

func (i *Identity) readInvited() error {
	if i.config.Data == "" {
		return errors.New("an invited node keeps its key in its data folder; give it one with --data")
	}
	papers, onTrial, err := i.choosePapers()
	if err != nil {
		return err
	}
	if papers[0].Site != i.config.Site {
		return fmt.Errorf("the invitation is for site %s, and this node is %s; correct --site, or run %q",
			papers[0].Site, i.config.Site, inviteCommand(i.config.Site))
	}
	i.onTrial.Store(onTrial)
	i.current.Store(&Version{Papers: papers, Trusted: papers.Authorities()})
	return nil
}

// choosePapers prefers those of the invitation that is given. Its file may be deleted once it has been taken up.
func (i *Identity) choosePapers() (papers secret.Papers, onTrial bool, err error) {
	kept, keptErr := i.stored(FileName)
	tried, triedErr := i.stored(trialName)
	if file := i.config.InvitationFile; file == "" || !exists(file) && isStored(i.config.Data) {
		if kept != nil || keptErr != nil {
			return kept, false, keptErr
		}
		return tried, true, triedErr
	}
	invitation, err := secret.ReadInvitation(i.config.InvitationFile)
	switch {
	case err != nil:
		return nil, false, err
	case kept != nil && kept[0].ID == invitation.ID:
		return kept, false, nil
	case tried != nil && tried[0].ID == invitation.ID:
		return tried, true, nil
	case time.Now().After(invitation.JoinBy):
		return nil, false, errors.Join(keptErr, expired(invitation.Claims))
	}
	papers, err = invitation.Accept()
	return papers, true, err
}

func (i *Identity) storeOnTrial() error {
	if !i.onTrial.Load() {
		return nil
	}
	return secret.WritePapers(i.path(trialName), i.Current().Papers)
}

// Accepted notes that another site's node has taken the node's papers.
func (i *Identity) Accepted() {
	if !i.onTrial.Swap(false) {
		return
	}
	if err := os.Rename(i.path(trialName), i.path(FileName)); err != nil {
		i.config.Log.Error("cannot keep the site's identity", "cause", err)
		return
	}
	i.config.Log.Info("the site is enrolled, and its invitation is used up", "invitation", i.Own().ID)
}
