apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: superpowers
  description: Design, plan, build test-first in parallel, then repair until the tests pass
topology: custom

inputs:
  task:  # set it with --input task=...
    type: string
    default: Finish the change that this branch has begun.

nodes:
  brainstorm:
    agent: software-architect
    model: opus
    objective: >-
      Weigh two or three ways to do the task in this codebase. Choose one, and say what done
      looks like.
    constraints: {no_write: true}
    evidence: [design]

  plan:
    agent: agents-orchestrator
    model: opus
    depend_on: [brainstorm]
    objective: >-
      Cut the design into briefs that share no file. Each brief names its files and the test
      that ends it.
    constraints: {no_write: true}
    evidence: [plan]

  implement:
    agent: software-engineer
    model: sonnet
    depend_on: [plan]
    objective: >-
      Write the test of your brief and see it fail. Then write the least code that makes it
      pass. The design says what done looks like. Never weaken a test.
    constraints: {must_write: true}
    fan_out:
      briefs_from: plan

  repair:
    agent: software-engineer
    model: sonnet
    depend_on: [implement]
    objective: >-
      Make the parts work together, and fix the cause of any test that failed in the last round.
      Never weaken a test.

  test:
    agent: qa-engineer
    model: haiku
    depend_on: [repair]
    objective: >-
      Run the project's whole test suite, and reply with the command and its output. If a test
      fails, reject the work and say which test and why.
    constraints: {no_write: true}
    evidence: [test-results]

loops:
  - nodes: [repair, test]
    max_rounds: 3
    gate_evidence: [test-results]

evidence:
  required_keys: [design, plan, test-results]
  freshness: strict
  report_keys: [design, plan]  # made before the last edit, so they may be stale
