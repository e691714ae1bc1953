# How long a new heavy hitter takes to be listed at the root.
base: backbone
duration: 100s
flows:
  surge: {at: 90s, share: 1%}
policies: [treeline]
