name: check

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  package:
    name: R ${{ matrix.r }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        r: [release]
        include:
          - {os: ubuntu-latest, r: "4.2"}
          - {os: ubuntu-latest, r: devel}
          - {os: ubuntu-24.04-arm, r: release}
          - {os: windows-latest, r: "4.2"}
    env:
      GITHUB_PAT: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          # The peers are only compared with where they happen to be installed.
          extra-packages: any::rcmdcheck, secr=?ignore, openCR=?ignore, Hmsc=?ignore
          needs: check
      - uses: r-lib/actions/check-r-package@v2
        env:
          _R_CHECK_FORCE_SUGGESTS_: false
        with:
          args: 'c("--no-manual", "--as-cran")'
          error-on: '"warning"'
      - name: Fit a model of each family, and check its numbers
        run: Rscript tools/main-jobs.R
        env:
          R_LIBS: ${{ github.workspace }}/check/gannet.Rcheck

  core:
    name: The core, and the GPU path in emulation and under nvcc
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run core sanitized nvcc
