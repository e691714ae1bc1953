# Routers that sample at mixed rates, beside sites that see every packet, and some loss.
duration: 180s
window: 60s
sites: 12
zones: 3
links: backbone

flows:
  rate: 100
  keys: 1048576
  zipf: 1.1
  local: 30%
  pareto: 1.2
  smallest: 10 kB
  largest: 20 MB
  speed: 500 kB/s
  steady: 2         # flows at each site that never end

feeds:              # a site with none captures every packet
  - {sites: z1, by: sflow, sampling: 1000}
  - {sites: z1/s01, by: sflow, sampling: 100, drops: 10%, loss: 1%}
  - {sites: z2, by: ipfix, sampling: 100, active_timeout: 10s, inactive_timeout: 5s}
  - {sites: z2/s02, by: netflow9, active_timeout: 10s, inactive_timeout: 5s, loss: 1%}
  - {sites: z3/s03, drops: 0.1%}
