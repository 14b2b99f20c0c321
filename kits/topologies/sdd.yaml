apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: sdd
  description: Design, plan, build the parts in parallel, then review and test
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
      Carry out your brief, tests included, in its files alone. The design says what done looks
      like. Never weaken, skip or delete a test to get a pass.
    constraints: {must_write: true}
    fan_out:
      briefs_from: plan

  commands:  # so that no model reviews code that fails them
    run: gk run commands
    depend_on: [implement]
    routes: {failed: rework}

  review:
    agent: code-reviewer
    model: opus
    depend_on: [commands]
    objective: >-
      Review the whole change against the task and the plan. A test that was weakened or
      removed without need is a finding.
    constraints: {no_write: true}
    evidence: [review]
    results:
      approved: nothing must be fixed before merging
      rejected: something must be; give each finding its file, line and fix
      completed: the same as approved
    routes: {rejected: rework}

  test:
    agent: qa-engineer
    model: haiku
    depend_on: [review]
    objective: >-
      Try the change as its user would, against what done looks like. Run the whole test suite
      only if `gk gate` lists no passing command for it. Reply with what you ran and saw.
    constraints: {no_write: true}
    evidence: [test-results]
    results:
      passed: it does what was asked
      rejected: it does not; say how to see that
      completed: the same as passed
    routes: {rejected: rework}

  rework:
    agent: software-engineer
    model: sonnet
    objective: >-
      The work in this checkout was not accepted. Mend the cause of each finding or failure
      below. If one is mistaken, say why. Never weaken, skip or delete a test to get a pass.
    routes: {default: commands}

limits:
  max_steps: 6  # three rounds of rework

evidence:
  required_keys: [design, plan, review, test-results]
  freshness: strict
  report_keys: [design, plan]  # made before the last edit, so they may be stale
