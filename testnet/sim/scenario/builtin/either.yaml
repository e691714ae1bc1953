# (A OR B) AND C, with all its sources in one zone, to which it can move.
duration: 70s
window: 10s
names:
  [jp/kanto/tokyo, jp/kanto/chiba, jp/kanto/saitama, jp/kansai/osaka, jp/kansai/kyoto, jp/kansai/kobe,
   us/east/boston, us/east/miami, us/east/atlanta, us/west/seattle, us/west/denver, us/west/phoenix]

rules: |
  EVENT A(key int);
  EVENT B(key int);
  EVENT C(key int);

  DERIVE Both(c.key)
  PATTERN (A a OR B b) AND C c
  WHERE a.site = "jp/kanto/tokyo" AND b.site = "jp/kanto/chiba" AND c.site IN "jp/kanto"
    AND a.key = c.key AND b.key = c.key
  WITHIN 2s
  ACROSS ZONE "/";

events:             # only where the rule looks, so no filter saves anything
  - {type: A, sites: jp/kanto/tokyo, rate: 50, fields: {key: 1..10000}}
  - {type: B, sites: jp/kanto/chiba, rate: 50, fields: {key: 1..10000}}
  - {type: C, sites: jp/kanto, rate: 50, fields: {key: 1..10000}}
