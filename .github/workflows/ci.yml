name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Install the compiler and CMake that the packages are tested with
        run: |
          micromamba create --yes --prefix "$RUNNER_TEMP/tools" --channel conda-forge gxx=16 cmake=4.4
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - run: .ci/run
