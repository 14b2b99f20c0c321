apiVersion: graphkit.dev/v1
kind: GraphTemplate
metadata:
  name: refactor-module
  description: Restructure a module and show that it behaves as before
  version: 1
parameters:
  module:
    description: The file or folder to refactor
    required: true
  notes:
    description: Aims and limits for the refactoring
    default: ""
recommendations:
  agents: [qa-engineer, software-architect, software-engineer]

graph:
  apiVersion: graphkit.dev/v2
  kind: Graph
  metadata:
    name: refactor-module
    task: "Refactor {{module}}"
  topology: custom

  nodes:
    planner:
      agent: software-architect
      model: opus
      objective: >-
        Plan a refactoring of {{module}} in small steps that each keep its behaviour. Name its
        callers, and the behaviour that no test covers yet. {{notes}}
      constraints: {no_write: true}
      evidence: [refactor-plan]

    implementer:
      agent: software-engineer
      model: sonnet
      depend_on: [planner]
      objective: >-
        Add the missing tests first, then refactor {{module}} as planned. If tests failed in the
        last round, fix the code and leave the tests as strict as they are. Record the diff.
      constraints: {must_write: true}
      evidence: [refactor-diff]

    tester:
      agent: qa-engineer
      model: haiku
      depend_on: [implementer]
      objective: >-
        Run the project's whole test suite, and reply with the command and its output. If a test
        fails, reject the work and say which test and why.
      constraints: {no_write: true}
      evidence: [test-results]

  loops:
    - nodes: [implementer, tester]
      max_rounds: 3
      gate_evidence: [test-results]

  evidence:
    required_keys: [refactor-plan, test-results]
    freshness: strict
    report_keys: [refactor-plan]  # made before the last edit, so they may be stale
