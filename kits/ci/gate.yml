name: gk gate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  push:
    branches: [DEFAULT_BRANCH]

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
      # Install here what the commands in criteria/ need.
      - uses: OWNER/gkgate@REF
        with:
          run: true
