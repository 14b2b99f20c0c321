apiVersion: graphkit.dev/v2
kind: Graph
metadata:
  name: loop-until-done
  description: Find work and do it, again and again, until nothing new turns up
topology: loop-until-done
topology_config:
  scouter: scouter
  worker_batch: worker
  dry_threshold: 2  # empty rounds in a row that end the loop

inputs:
  task:  # set it with --input task=...
    type: string
    default: Remove the dead code in this project.

nodes:
  scouter:
    agent: code-reviewer
    model: sonnet
    objective: >-
      List the places where the task is still undone, one item a file. List nothing if none is
      left.
    constraints: {no_write: true}

  # Runs once for each new item, in parallel.
  worker:
    agent: software-engineer
    model: sonnet
    depend_on: [scouter]
    objective: >-
      Do the task for your item, and leave other files to the other workers.

  verify:
    agent: qa-engineer
    model: haiku
    depend_on: [worker]
    objective: >-
      Run the project's whole test suite, and reply with the command and its output. If a test
      fails, reject the work and say which test and why.
    constraints: {no_write: true}
    evidence: [test-results]

limits:
  max_iterations: 10

evidence:
  required_keys: [test-results]
  freshness: strict
