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
  pull-requests: write # for the comment

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Install here what the commands in graph.yaml need.
      - uses: OWNER/gkgate@REF
