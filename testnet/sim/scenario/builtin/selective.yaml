# A selective rule over 36 sites: subscribers whose sessions keep timing out, wherever they are seen.
duration: 100s
window: 40s
sites: 36
zones: 6

rules: |
  DERIVE Troubled(s.client, count(s) AS timeouts)
  PATTERN Session s
  WHERE s.timed_out
  GROUP BY s.client
  WITHIN 30s
  HAVING count(s) >= 3
  ACROSS ZONE "/";

events:
  - type: Session
    rate: 300       # a second at each site
    fields:         # those left out are absent; no policy sends what no rule reads
      client: 100.64.0.0/18
      timed_out: 1%
