# One job per command that is due. Make `gate` the required check.
name: gk gate

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled] # edited: a new base
  merge_group:
  push:
    branches: [DEFAULT_BRANCH]

# One run at a time for a pull request. A run that waits reuses what the one before it ran.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

permissions:
  contents: read
  pull-requests: read # for what was accepted

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.gk.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: gk
        uses: OWNER/gkgate@REF
        with:
          matrix: true

  key:
    needs: plan
    if: fromJSON(needs.plan.outputs.matrix).include[0]
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Install here what the commands in graph.yaml need.
      - id: gk
        uses: OWNER/gkgate@REF
        with:
          key: ${{ matrix.key }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.gk.outputs.records }}
        with:
          name: gk-records-${{ strategy.job-index }}
          path: ${{ steps.gk.outputs.records }}
          include-hidden-files: true
          overwrite: true

  gate:
    needs: [plan, key]
    if: always() # a skipped job would count as passed
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: gk-records-*
          merge-multiple: true
          path: ${{ runner.temp }}/gk-records
      - uses: OWNER/gkgate@REF
        with:
          records: ${{ runner.temp }}/gk-records
