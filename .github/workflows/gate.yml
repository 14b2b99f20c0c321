name: gk gate

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled] # edited: a new base
  merge_group:
  push:
    branches: [main]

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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Once, here, because the two commands run side by side and share it.
      - run: . scripts/venv.sh "[dev]"
      - uses: ./
