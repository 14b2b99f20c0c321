apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: custom
  description: Any shape that you draw with depend_on
topology: custom

inputs:
  task:  # set it with --input task=...
    type: string
    default: Finish the change that this branch has begun.

nodes:
  plan:
    agent: software-architect
    model: opus
    objective: >-
      Plan the task: the files to change, in which order, and the tests that will show that it
      works.
    constraints: {no_write: true}
    evidence: [plan]

  implement:
    agent: software-engineer
    model: sonnet
    depend_on: [plan]
    objective: >-
      Carry out the plan, tests included. Never weaken, skip or delete a test to get a pass.
    constraints: {must_write: true}

  test:
    agent: qa-engineer
    model: haiku
    depend_on: [implement]
    objective: >-
      Run the project's whole test suite, and reply with the command and its output. If a test
      fails, reject the work and say which test and why.
    constraints: {no_write: true}
    evidence: [test-results]

evidence:
  required_keys: [plan, test-results]
  freshness: strict
  report_keys: [plan]  # made before the last edit, so they may be stale
