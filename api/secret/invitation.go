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

// Renew certifies a member's key with each of the ring's secrets, so that the site outlasts
// the secret of its invitation. The result is public, and is for Papers.Renewed.
func (r Ring) Renew(member Claims) ([]byte, error) {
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
