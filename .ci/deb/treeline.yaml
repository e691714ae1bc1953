# The keys are the flags in "treeline node --help". After an edit:
#   sudo -u treeline treeline config check /etc/treeline/treeline.yaml
#   sudo systemctl restart treeline

data: /var/lib/treeline

# The site's name, which every node needs.
#site: jp/chubu/nagaoka

# One feed: a mirror port, or the flow exports of these routers.
#interface: eth1
#flows: 0.0.0.0:2055
#exporters: [192.0.2.0/28]

# For a cluster. "treeline invite" makes the invitation.
# Behind NAT, give "dial-out: [192.0.2.1:7400]" in place of the last four.
#invitation-file: site.invitation
#listen: 0.0.0.0:7400
#gossip: 0.0.0.0:7401
#advertise: 192.0.2.1
#join: [192.0.2.1:7401, 192.0.2.2:7401]
