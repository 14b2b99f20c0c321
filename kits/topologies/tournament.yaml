apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: tournament
  description: Compare rival answers in pairs until one is left
topology: tournament
topology_config:
  candidates: [candidate-simple, candidate-robust, candidate-fast]
  judge: judge

inputs:
  task:  # set it with --input task=...
    type: string
    default: Design the next step for the change on this branch.

nodes:
  candidate-simple:
    agent: software-architect
    model: sonnet
    objective: >-
      Propose a complete answer to the task, aiming for the least code.
    constraints: {no_write: true}

  candidate-robust:
    agent: software-architect
    model: sonnet
    objective: >-
      Propose a complete answer to the task, aiming for the fewest ways to fail.
    constraints: {no_write: true}

  candidate-fast:
    agent: software-architect
    model: sonnet
    objective: >-
      Propose a complete answer to the task, aiming for the best speed.
    constraints: {no_write: true}

  # Runs once for each pair.
  judge:
    agent: code-reviewer
    model: opus
    depend_on: [candidate-simple, candidate-robust, candidate-fast]
    objective: >-
      Choose the answer that serves the task better. Check its claims against the code; length
      and confidence count for nothing.
    constraints: {no_write: true}

  reporter:
    agent: document-generator
    model: haiku
    depend_on: [judge]
    objective: >-
      Write up the winning answer, and why it won.
    constraints: {no_write: true}
    evidence: [decision]

evidence:
  required_keys: [decision]
  freshness: strict
