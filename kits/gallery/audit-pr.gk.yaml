apiVersion: graphkit.dev/v1
kind: GraphTemplate
metadata:
  name: audit-pr
  description: Review a change, verify each finding, and report
  version: 1
parameters:
  task:
    description: The change to audit, such as a pull request or a branch
    required: true
recommendations:
  agents: [code-reviewer, qa-engineer, software-architect]

graph:
  apiVersion: graphkit.dev/v2
  kind: Graph
  metadata:
    name: audit-pr
    task: "{{task}}"
  topology: diamond

  nodes:
    reviewer:
      agent: code-reviewer
      model: sonnet
      objective: >-
        Audit this change: {{task}}. List each suspected defect as an item of its own, with its
        file, line and the input that shows it.
      constraints: {no_write: true}
      evidence: [audit-findings]

    verifier:
      agent: qa-engineer
      model: sonnet
      depend_on: [reviewer]
      objective: >-
        Reproduce the finding that you were given. Say whether it is real, and what you ran or
        read to know.
      constraints: {no_write: true}
      evidence: [verified-findings]

    synthesizer:
      agent: software-architect
      model: opus
      depend_on: [verifier]
      objective: >-
        Report the findings that were confirmed, worst first, and what was not examined. If one
        must be fixed before merging, report a failure.
      constraints: {no_write: true}
      evidence: [audit-report]

  evidence:
    required_keys: [audit-report]
    freshness: strict
