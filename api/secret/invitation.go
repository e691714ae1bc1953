package secret

import (
	"fmt"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// An Invitation lets one node certify a key of its own as one site's. It needs no node
// to make, so it serves a cluster's first site too. The cluster sees to it that it works once.
type Invitation struct {
	Claims
	papers Papers
}

// Invite makes an invitation that can be taken up until a time. The site will read, and have any other roles given.
func (r Ring) Invite(site dht.Site, joinBy time.Time, roles Roles) (Invitation, error) {
	claims := Claims{ID: newID(), Site: site, Issued: time.Now(), JoinBy: joinBy, Roles: Read | roles}
	papers, err := r.issueAll(template(Invited, claims), NewKey())
	if err != nil {
		return Invitation{}, err
	}
	return Invitation{papers[0].Claims, papers}, nil
}

// ParseInvitation reads what Reveal wrote.
func ParseInvitation(text string) (Invitation, error) {
	papers, err := invitationForm.parsePapers(text, Invited)
	if err != nil {
		return Invitation{}, err
	}
	return Invitation{papers[0].Claims, papers}, nil
}

// Reveal returns the invitation as it goes in a file.
func (i Invitation) Reveal() string { return invitationForm.encode(i.papers.pack()) }

// String names the invitation without giving it away.
func (i Invitation) String() string { return i.ID }

// Accept makes a new key, and certifies it as the invited site's.
func (i Invitation) Accept() (Papers, error) {
	var papers Papers
	key := NewKey()
	for _, invitation := range i.papers {
		own, err := invitation.extend(template(Member, Claims{}), key)
		if err != nil {
			return nil, fmt.Errorf("cannot take up the invitation: %w", err)
		}
		papers = append(papers, own)
	}
	return papers, nil
}

// RenewAll certifies the keys of invited sites with each of the ring's secrets, so that they outlast
// the secret of their invitations. It gives publish the certificates by site, which are public and are
// for Papers.Renewed. That returns a proof by each of some sites that are still due, until none is.
func (r Ring) RenewAll(publish func(certificates map[string][]byte) ([]Proof, error)) error {
	var certificates map[string][]byte
	for renewed := map[dht.Site]bool{}; ; {
		due, err := publish(certificates)
		if err != nil || len(due) == 0 {
			return err
		}
		certificates = map[string][]byte{}
		for _, proof := range due {
			// Only a key that one of these secrets has certified, whatever a node says.
			member, err := proof.certified()
			if err != nil || member.Kind != Member || len(member.Scopes) > 0 || !r.Accepts(member.Authority) ||
				renewed[member.Site] {
				return fmt.Errorf("site %.200q cannot be renewed with these secrets; invite it again, or revoke it", member.Site)
			}
			renewed[member.Site] = true
			if certificates[string(member.Site)], err = r.renew(member); err != nil {
				return err
			}
		}
	}
}

func (r Ring) renew(member Claims) ([]byte, error) {
	claims := Claims{ID: member.ID, Site: member.Site, Issued: member.Issued, Roles: member.Roles}
	var certificates []byte
	for _, s := range r {
		certificate, err := s.certify(template(Member, claims), member.Key)
		if err != nil {
			return nil, err
		}
		certificates = append(certificates, certificate...)
	}
	return certificates, nil
}
