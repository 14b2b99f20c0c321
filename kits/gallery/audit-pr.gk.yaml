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
        Audit the change that the task names. List each suspected defect as an item of its own, with its
        file, line and the input that shows it. If you find none, give an empty list.
      constraints: {no_write: true}
      evidence: [audit-findings]

    verifier:
      agent: qa-engineer
      model: sonnet
      depend_on: [reviewer]
      objective: >-
        Try to reproduce the finding in your item. Say whether it is real, and what you ran or
        read to know. To show that it is not real is as good an answer.
      constraints: {no_write: true}
      fan_out:
        briefs_from: reviewer
      evidence: [verified-findings]
      results:
        confirmed: you reproduced it
        not-reproduced: you could not, or it is no defect
        completed: it cannot be told

    synthesizer:
      agent: software-architect
      model: opus
      depend_on: [verifier]
      objective: >-
        Report the findings that were confirmed, worst first, and what was not examined.
      constraints: {no_write: true}
      evidence: [audit-report]
      results:
        approved: no confirmed finding must be fixed before merging
        rejected: one must be
        completed: the same as approved

  evidence:
    required_keys: [audit-report]
    freshness: strict
