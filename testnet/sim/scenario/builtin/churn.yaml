# The promise under crashes, a partition, bad clocks and late news.
duration: 120s
window: 60s
sites: 50           # in as many zones as their square root
links: backbone
membership_lag: 10s

flows:
  rate: 100
  keys: 1048576
  zipf: 1.1
  local: 30%
  pareto: 1.2
  smallest: 2 kB
  largest: 200 kB
  heavy_sites: 20%
  heavy_largest: 200 MB
  speed: 1 MB/s

metrics: [traffic, top_dst]
policies: [treeline] # the baselines have no model of faults

faults:
  - {at: 0s, do: skew, sites: 5%, up_to: 1s}
  - {at: 10s, do: crash, sites: 10%, roots: true, spread: 80s, for: 20s}
  - {at: 50s, do: partition, sites: any zone, for: 30s}
