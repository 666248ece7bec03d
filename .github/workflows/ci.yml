name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # As a contributor runs them: without root, and on another distribution than the checks below.
  without-root:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: .ci/check tests lint

  # Every check in full, each as a job of its own. With --strict, one that lacks a program fails.
  check:
    name: ${{ matrix.check }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The real programs are Debian's packages, and the runner has neither their sources nor their keys.
    # A private node needs root and mounts. It also hides /opt, where the runner keeps its Pythons.
    container:
      image: debian:bookworm
      options: --privileged --init
    strategy:
      fail-fast: false
      matrix:
        check:
          # .ci/steps
          - install
          - lint
          - newest-python
          - oldest-python
          - promises
          - slow-tests
          - tests
          # .ci/real
          - action
          - boots
          - completion
          - config-dump
          - containerd-loads
          - doctor
          - init-container
          - pre-commit
          - pyz
          - registries
          - restart
          - routes
          - systemd
          - systems
    env:
      LANG: C.UTF-8
    steps:
      # Before the checkout, which without git would fetch no history.
      - name: Install git and Python
        run: |
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends \
            bzip2 ca-certificates curl git openssl procps python3 python3-venv
          git config --system --add safe.directory '*'
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the promise tests install earlier releases
      # For Python 3.9 and 3.13, Kubernetes and the linters, which all come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: PATH=$PATH:$HOME/micromamba-bin .ci/check --full --strict "$CHECK"
        env:
          CHECK: ${{ matrix.check }}
