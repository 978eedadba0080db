name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.steps }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        steps: [format python, tests accuracy, tidy, sanitize]
    steps:
      - name: Install git for the checkout
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: .ci/run ${{ matrix.steps }}
      - name: Upload the plots
        if: always() && contains(matrix.steps, 'accuracy')
        uses: actions/upload-artifact@v4
        with:
          name: plots
          path: build/plots

  probe:
    runs-on: ubuntu-latest
    # Its glibc must be no newer than that of the archive.
    container: nvidia/cuda:12.8.1-devel-ubuntu22.04
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends cmake git ninja-build
      - uses: actions/checkout@v4
      # Naming the target fails the job if CMake finds no nvcc.
      - run: cmake -S calib/probe -B build -G Ninja && cmake --build build --target collsim-probe
      - run: strip build/collsim-probe
      - uses: actions/upload-artifact@v4
        with:
          name: probe
          path: build/collsim-probe

  packages:
    needs: probe
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: probe
          path: build
      - run: .ci/run install archive wheel
      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: build/package/collsim-*.tar.gz
          if-no-files-found: error
