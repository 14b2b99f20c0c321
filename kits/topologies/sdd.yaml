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
    agent: data-engineer
    model: sonnet
    depend_on: [plan]
    objective: >-
      Carry out your brief, tests included, in its files alone.
    fan_out:
      briefs_from: plan

  review:
    agent: code-reviewer
    model: opus
    depend_on: [implement]
    objective: >-
      Review the whole change against the plan. If anything must be fixed before merging, report
      a failure.
    constraints: {no_write: true}
    evidence: [review]

  test:
    agent: qa-engineer
    model: haiku
    depend_on: [review]
    objective: >-
      Run the project's whole test suite, and reply with the command and its output. If a test
      fails, report a failure and say which test and why.
    constraints: {no_write: true}
    evidence: [test-results]

evidence:
  required_keys: [design, plan, review, test-results]
  freshness: strict
  report_keys: [design, plan]  # made before the last edit, so they may be stale
