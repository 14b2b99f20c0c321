apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: generate-and-filter
  description: Generate many candidates, score them, and keep the best few
topology: generate-and-filter
topology_config:
  generators: [generator-safe, generator-bold]
  scorer: scorer
  rubric: Value to users first, then low effort, then low risk.
  keep_top: 3

inputs:
  task:  # set it with --input task=...
    type: string
    default: Propose the next improvement to this project.

nodes:
  generator-safe:
    agent: software-architect
    model: sonnet
    objective: >-
      Propose five candidates that stay close to what the project already does. Give each a name
      and a reason.
    constraints: {no_write: true}

  generator-bold:
    agent: software-architect
    model: sonnet
    objective: >-
      Propose five candidates that question an assumption of the project. Give each a name and a
      reason.
    constraints: {no_write: true}

  scorer:
    agent: code-reviewer
    model: opus
    depend_on: [generator-safe, generator-bold]
    objective: >-
      Rank all candidates by the rubric, best first.
    constraints: {no_write: true}

  reporter:
    agent: document-generator
    model: haiku
    depend_on: [scorer]
    objective: >-
      Write up the candidates that were kept, with the case for and against each.
    constraints: {no_write: true}
    evidence: [shortlist]

evidence:
  required_keys: [shortlist]
  freshness: strict
