apiVersion: graphkit.dev/v1
kind: GraphTemplate
metadata:
  name: doc-sweep
  description: Find and close gaps in the docs until none is left
  version: 1
parameters:
  topic:
    description: The part of the product to document
    required: true
recommendations:
  agents: [code-reviewer, document-generator]

graph:
  apiVersion: graphkit.dev/v2
  kind: Graph
  metadata:
    name: doc-sweep
    task: "Document {{topic}}"
  topology: loop-until-done
  topology_config:
    scouter: auditor
    worker_batch: writer
    dry_threshold: 1

  nodes:
    auditor:
      agent: code-reviewer
      model: sonnet
      objective: >-
        Compare the docs on {{topic}} with the code. List each page that is missing, wrong or out
        of date as an item of its own. List nothing if none is left.
      constraints: {no_write: true}
      evidence: [doc-gap-analysis]

    writer:
      agent: document-generator
      model: sonnet
      depend_on: [auditor]
      objective: >-
        Close the gap that you were given, in that page alone. Take each fact from the code.
      loop:
        enabled: true
        max_rounds: 3
        stop_when: every statement and example on the page agrees with the code
      evidence: [doc-drafts]

    publisher:
      agent: document-generator
      model: haiku
      depend_on: [writer]
      objective: >-
        Link each page on {{topic}} from the index of the docs, and mend broken links. When you
        have finished editing, record the list of pages.
      evidence: [doc-index]

  evidence:
    required_keys: [doc-gap-analysis, doc-index]
    freshness: strict
    report_keys: [doc-gap-analysis, doc-drafts]  # made before the last edit, so they may be stale
