apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: diamond
  description: Split a task, work on the parts in parallel, and merge the results
topology: diamond

inputs:
  task:  # set it with --input task=...
    type: string
    default: Review what this branch changes.

nodes:
  scouter:
    agent: software-architect
    model: opus
    objective: >-
      Split the task into parts that can be examined apart from each other. Each part names its
      files and the question to answer about them.
    constraints: {no_write: true}

  # Runs once for each part, in parallel.
  worker:
    agent: code-reviewer
    model: sonnet
    depend_on: [scouter]
    objective: >-
      Examine your part and nothing else. For each finding give the file, the line, what goes
      wrong and how you know.
    constraints: {no_write: true}

  synthesizer:
    agent: software-architect
    model: opus
    depend_on: [worker]
    objective: >-
      Merge the workers' findings into one report, worst first, without repeats. Reject the work if
      a finding must be fixed before merging.
    constraints: {no_write: true}
    evidence: [report]

evidence:
  required_keys: [report]
  freshness: strict
