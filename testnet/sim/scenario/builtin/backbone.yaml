# Heavy hitters across a carrier's backbone: 65 million flows.
duration: 180s
window: 60s
sites: 36
zones: 6
links: backbone

flows:
  rate: 10000       # new flows a second at the mean site
  site_skew: 1      # site sizes fall as 1/rank
  keys: 1048576
  zipf: 1.1
  local: 30%        # of flows go to keys that only their site sees
  pareto: 1.2       # flow sizes
  smallest: 2 kB
  largest: 200 kB
  heavy_sites: 20%  # these have the larger cap
  heavy_largest: 200 MB
  speed: 1 MB/s

metrics: [top_dst]
