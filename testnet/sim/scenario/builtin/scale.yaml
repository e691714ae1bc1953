# One summed metric on very many sites.
base: churn
duration: 30s
window: 10s
sites: 10000
flows: {rate: 10}
metrics: [traffic]
faults: []
policies: [treeline]
