apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: classify-and-act
  description: Label a request, and send it to the one node that handles that label
topology: classify-and-act
topology_config:
  classifier: classifier
  routes:
    - {condition: bug, handler: fix}
    - {condition: feature, handler: build}
  fallback: answer

inputs:
  task:  # set it with --input task=...
    type: string
    default: Finish the change that this branch has begun.

nodes:
  classifier:
    agent: agents-orchestrator
    model: haiku
    objective: >-
      Label the task. It is a bug if something that should work does not, a feature if it asks
      for new behaviour, and a question otherwise.
    constraints: {no_write: true}

  # Only one handler runs, so each of them produces the same key.
  fix:
    agent: software-engineer
    model: sonnet
    depend_on: [classifier]
    objective: >-
      Reproduce the bug in a test, fix its cause, and run the tests. Record the cause, the fix
      and the test output.
    constraints: {must_write: true}
    evidence: [resolution]

  build:
    agent: software-engineer
    model: sonnet
    depend_on: [classifier]
    objective: >-
      Add the behaviour with tests for it, and run the tests. Record what changed and the test
      output.
    constraints: {must_write: true}
    evidence: [resolution]

  answer:
    agent: document-generator
    model: sonnet
    depend_on: [classifier]
    objective: >-
      Answer from the code, naming the files that the answer rests on.
    constraints: {no_write: true}
    evidence: [resolution]

evidence:
  required_keys: [resolution]
  freshness: strict
