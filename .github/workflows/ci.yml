name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      # The runners have no GPU, and the CUDA build of torch is several GB.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      # The linters draw boxes, which a cp1252 pipe cannot carry. The tests set that encoding themselves.
      PYTHONIOENCODING: utf-8
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/run
        shell: bash
