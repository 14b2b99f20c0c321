name: gk gate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  push:
    branches: [main]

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
      # Once, here, because the two commands run side by side and share it.
      - run: . scripts/venv.sh "[dev]"
      - uses: ./
        with:
          rerun: true
