name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade tests install earlier releases from the history.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run
