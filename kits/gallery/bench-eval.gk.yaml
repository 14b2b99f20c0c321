apiVersion: graphkit.dev/v1
kind: GraphTemplate
metadata:
  name: bench-eval
  description: Give three model tiers the same workload and compare their answers
  version: 1
parameters:
  workload:
    description: The task that every tier attempts
    required: true
recommendations:
  agents: [code-reviewer, software-engineer, document-generator]

graph:
  apiVersion: graphkit.dev/v2
  kind: Graph
  metadata:
    name: bench-eval
    task: "{{workload}}"
  topology: tournament
  topology_config:
    candidates: [runner-opus, runner-sonnet, runner-haiku]
    judge: judge

  nodes:
    runner-opus:
      agent: software-engineer
      model: opus
      objective: >-
        Give your best complete answer to this workload, with any code as a patch: {{workload}}
      constraints: {no_write: true}
      evidence: [attempt-opus]

    runner-sonnet:
      agent: software-engineer
      model: sonnet
      objective: >-
        Give your best complete answer to this workload, with any code as a patch: {{workload}}
      constraints: {no_write: true}
      evidence: [attempt-sonnet]

    runner-haiku:
      agent: software-engineer
      model: haiku
      objective: >-
        Give your best complete answer to this workload, with any code as a patch: {{workload}}
      constraints: {no_write: true}
      evidence: [attempt-haiku]

    judge:
      agent: code-reviewer
      model: opus
      depend_on: [runner-opus, runner-sonnet, runner-haiku]
      objective: >-
        Compare the answers to this workload: {{workload}}. Judge correctness first, then
        completeness, then simplicity, and ignore which model wrote which. Give your scores as a
        table.
      constraints: {no_write: true}
      evidence: [comparison-table]

    champion:
      agent: document-generator
      model: sonnet
      depend_on: [judge]
      objective: >-
        Report which tier won and by how much, and the cheapest tier whose answer was good enough.
        Say that each tier had one attempt.
      constraints: {no_write: true}
      evidence: [bench-report]

  evidence:
    required_keys: [bench-report]
    freshness: strict
