# A core site that sees the traffic of two edge sites again, beside a zone that shares nothing.
base: sampled
names: [east/a, east/b, east/core, west/c, west/d]
feeds: []

paths:
  - {from: east/a, through: [east/core], share: 100%}
  - {from: east/b, through: [east/core], share: 50%}
