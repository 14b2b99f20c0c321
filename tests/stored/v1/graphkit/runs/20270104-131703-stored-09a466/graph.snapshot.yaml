metadata: {name: stored}
topology: custom
nodes:
  plan: {agent: software-architect, objective: Plan the change}
  build: {agent: data-engineer, objective: Make the change, depend_on: [plan], evidence: [tests, review]}
evidence: {required_keys: [tests, review], freshness: strict}
