name: gk gate
description: Block a change unless the evidence that graph.yaml requires was produced for exactly this code.
branding: {icon: check-circle, color: green}

inputs:
  graph:
    description: The graph, from the working directory.
    default: graph.yaml
  working-directory:
    description: The project's folder, from the workspace.
    default: .
  run:
    description: Run the commands that are due. By default they run, unless `records` is given.
    default: ""
  rerun:
    description: Run all declared commands, the author's too, and reuse no earlier result.
    default: "false"
  against:
    description: What committed evidence must be for, the `head` of a pull request or its `merge` result. Commands always run on the merge result.
    default: head
  comment:
    description: Keep one comment with the verdict on the pull request. Needs `pull-requests` write access.
    default: "true"
  warn-only:
    description: Pass the check on BLOCK. A tool error still fails it.
    default: "false"
  policy-label:
    description: Adding this label accepts the changed rules, retired tests and rejections that the report lists.
    default: gk-policy-change
  matrix:
    description: Only list the commands that are due, in the output `matrix`.
    default: "false"
  key:
    description: Judge only this key, as one job of a matrix does. Several go on a line each.
    default: ""
  records:
    description: A folder with the `records` outputs of earlier jobs, which count as run by this workflow.
    default: ""
  token:
    description: For fetching commits and for the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: MERGE or BLOCK.
    value: ${{ steps.gate.outputs.verdict }}
  report:
    description: The path of the report, in Markdown.
    value: ${{ steps.gate.outputs.report }}
  matrix:
    description: With the input `matrix`, one job per key whose command is due.
    value: ${{ steps.gate.outputs.matrix }}
  records:
    description: The folder that holds the results of the commands that were run.
    value: ${{ steps.gate.outputs.records }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/install-action.sh"
    - id: cache
      shell: bash
      run: exec "$GK" action --prepare-cache
      env:
        GK: ${{ steps.install.outputs.gk }}
        GK_MATRIX: ${{ toJSON(matrix) }}
        GK_INPUT_GRAPH: ${{ inputs.graph }}
        GK_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        GK_INPUT_MATRIX: ${{ inputs.matrix }}
        GK_INPUT_KEY: ${{ inputs.key }}
        GK_INPUT_RECORDS: ${{ inputs.records }}
        GK_INPUT_TOKEN: ${{ inputs.token }}
    # The base's passes first, then this branch's own. Without the cache, commands are just run again.
    - if: steps.cache.outputs.base
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      continue-on-error: true
      with:
        path: ${{ steps.cache.outputs.path }}
        key: ${{ steps.cache.outputs.base }}
        restore-keys: ${{ steps.cache.outputs.base }}
    - if: steps.cache.outputs.own
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      continue-on-error: true
      with:
        path: ${{ steps.cache.outputs.path }}
        key: ${{ steps.cache.outputs.own }}
        restore-keys: ${{ steps.cache.outputs.own }}
    - id: gate
      shell: bash
      run: exec "$GK" action
      env:
        GK: ${{ steps.install.outputs.gk }}
        GK_CACHE: ${{ steps.cache.outputs.path }}
        GK_MATRIX: ${{ toJSON(matrix) }}
        GK_INPUT_GRAPH: ${{ inputs.graph }}
        GK_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        GK_INPUT_RUN: ${{ inputs.run }}
        GK_INPUT_RERUN: ${{ inputs.rerun }}
        GK_INPUT_AGAINST: ${{ inputs.against }}
        GK_INPUT_COMMENT: ${{ inputs.comment }}
        GK_INPUT_WARN_ONLY: ${{ inputs.warn-only }}
        GK_INPUT_POLICY_LABEL: ${{ inputs.policy-label }}
        GK_INPUT_MATRIX: ${{ inputs.matrix }}
        GK_INPUT_KEY: ${{ inputs.key }}
        GK_INPUT_RECORDS: ${{ inputs.records }}
        GK_INPUT_TOKEN: ${{ inputs.token }}
    - if: ${{ !cancelled() && steps.gate.outputs.save-cache }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      continue-on-error: true
      with:
        path: ${{ steps.cache.outputs.path }}
        key: ${{ steps.cache.outputs.key }}
