apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: memory-augmented
  description: Run another topology while a curator recalls and saves project memory
topology: memory-augmented
topology_config:
  inner:
    template: diamond
  memory:
    curator_node: curator
    cadence: on_node_complete
    recall_topk: 5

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

  # Runs between the other nodes, so it depends on none.
  curator:
    agent: memory-curator
    model: opus
    objective: >-
      Save what later runs should know from the step that just ended, and remind the next agent
      of a note only if it would change what that agent does. Do not change any file except
      through `gk memory`.
    tools: [Read, Glob, Grep, "Bash(gk memory *)"]  # no_write would stop Codex from saving notes

evidence:
  required_keys: [report]
  freshness: strict
