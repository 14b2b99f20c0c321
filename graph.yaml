# What a change to gkgate itself must show.
metadata:
  name: gkgate
evidence:
  required_keys: [lint, tests]
  criteria: [lint, tests]
  freshness: strict
