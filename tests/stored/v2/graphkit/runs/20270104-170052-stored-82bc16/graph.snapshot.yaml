metadata: {name: stored}
topology: custom
nodes:
  plan: {agent: software-architect, objective: Plan the change}
  build: {agent: software-engineer, objective: Make the change, depend_on: [plan], evidence: [tests, review]}
evidence:
  required_keys: [tests, review]
  criteria:
    tests: {command: "pytest -q -p no:cacheprovider src/sums.txt", paths: [/src], run_by: author}
    review: {paths: [/src], signers: [lead@example.com]}
