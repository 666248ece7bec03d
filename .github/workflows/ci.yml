name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the guard of released behaviour installs earlier commits
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.9
            3.13
            3.11
      - run: bash .ci/run
