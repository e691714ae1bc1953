# One summed cell, in which two sites of sixteen move far more than the others.
duration: 30m
window: 60s
sites: 16
zones: 1
links: backbone

walks:
  start: 100000000
  step: 100         # the standard deviation of a second's step
  volatile: 2
  factor: 50

metrics:
  - name: level
    # An even share of this reaches one volatile step to either side.
    tolerance: {absolute: 160000}
