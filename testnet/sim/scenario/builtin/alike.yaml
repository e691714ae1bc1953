# What tuning costs where there is nothing to tune.
base: volatile
walks: {step: 2500, volatile: 0}
policies: [treeline, even]
