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
      Choose an approach from the research, and plan the edits and their tests.
    constraints: {no_write: true}
    evidence: [plan]

  build:
    agent: data-engineer
    model: sonnet
    depend_on: [plan]
    objective: >-
      Carry out the plan, tests included.

  review:
    agent: code-reviewer
    model: opus
    depend_on: [build]
    objective: >-
      Review the whole change against the plan. If anything must be fixed before merging, report
      a failure.
    constraints: {no_write: true}
    evidence: [review]

  test:
    agent: qa-engineer
    model: haiku
    depend_on: [build]
    objective: >-
      Run the project's whole test suite, and reply with the command and its output. If a test
      fails, report a failure and say which test and why.
    constraints: {no_write: true}
    evidence: [test-results]

evidence:
  required_keys: [plan, review, test-results]
  freshness: strict
  report_keys: [code-research, options-research, plan]  # made before the last edit, so they may be stale
