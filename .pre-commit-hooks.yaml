# Each hook reads the index or the pushed commit itself, so that it also sees deletions.
- id: gk-validate
  name: gk validate
  description: Check the graphs and criteria that are being committed.
  entry: gk hooks commit
  language: python
  stages: [pre-commit, pre-merge-commit, manual]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: gk-gate
  name: gk gate
  description: Judge the pushed commit against the remote's default branch.
  entry: gk hooks push
  language: python
  stages: [pre-push, manual]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"

- id: gk-compile-check
  name: gk compile --check
  description: Fail if a compiled workflow is out of date with its graph.
  entry: gk compile --check
  language: python
  stages: [pre-commit, pre-merge-commit, manual]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: "3.2.0"
