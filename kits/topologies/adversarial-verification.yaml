apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: adversarial-verification
  description: Make claims, and keep only those that others fail to refute
topology: adversarial-verification
topology_config:
  producer: producer
  refuters: [refuter-code, refuter-test, refuter-design]
  survive_threshold: 2

inputs:
  task:  # set it with --input task=...
    type: string
    default: Find security flaws in what this branch changes.

nodes:
  producer:
    agent: code-reviewer
    model: opus
    objective: >-
      List your findings as separate claims, each with its file, line and the input that shows
      it.
    constraints: {no_write: true}

  refuter-code:
    agent: code-reviewer
    model: sonnet
    depend_on: [producer]
    objective: >-
      Try to refute the claim by reading the code: look for the guard, type or caller that rules
      it out.
    constraints: {no_write: true}

  refuter-test:
    agent: qa-engineer
    model: sonnet
    depend_on: [producer]
    objective: >-
      Try to refute the claim by running the code with the input that it names. Leave no files
      behind.
    constraints: {no_write: true}

  refuter-design:
    agent: software-architect
    model: sonnet
    depend_on: [producer]
    objective: >-
      Try to refute the claim from the project's documents: is the behaviour intended, or out of
      anyone's reach?
    constraints: {no_write: true}

  adjudicator:
    agent: software-architect
    model: opus
    depend_on: [refuter-code, refuter-test, refuter-design]
    objective: >-
      Report the claims that survived, worst first, and say in a line why each other one fell.
      Reject the work if a survivor must be fixed before merging.
    constraints: {no_write: true}
    evidence: [verified-findings]

evidence:
  required_keys: [verified-findings]
  freshness: strict
