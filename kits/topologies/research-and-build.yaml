apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: research-and-build
  description: Research the code and the options first, then plan, build and review
topology: custom

inputs:
  task:  # set it with --input task=...
    type: string
    default: Finish the change that this branch has begun.

nodes:
  scout:
    agent: software-architect
    model: sonnet
    objective: >-
      Find the code that the task touches, and list what must be known before it can be planned.
    constraints: {no_write: true}

  research-code:
    agent: code-reviewer
    model: sonnet
    depend_on: [scout]
    objective: >-
      Answer the open questions that this codebase can answer, naming files and lines.
    constraints: {no_write: true}
    evidence: [code-research]

  research-options:
    agent: software-architect
    model: sonnet
    depend_on: [scout]
    objective: >-
      Compare the libraries and known approaches that could do the job. Name the source of each
      fact.
    constraints: {no_write: true}
    evidence: [options-research]

  plan:
    agent: software-architect
    model: opus
    depend_on: [research-code, research-options]
    objective: >-
      Choose an approach from the research, plan the edits and their tests, and say what done
      looks like.
    constraints: {no_write: true}
    evidence: [plan]

  build:
    agent: software-engineer
    model: sonnet
    depend_on: [plan]
    objective: >-
      Carry out the plan, tests included. Never weaken, skip or delete a test to get a pass.
    constraints: {must_write: true}

  commands:  # so that no model reviews code that fails them
    run: gk run commands
    depend_on: [build]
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
  required_keys: [plan, review, test-results]
  freshness: strict
  report_keys: [code-research, options-research, plan]  # made before the last edit, so they may be stale
