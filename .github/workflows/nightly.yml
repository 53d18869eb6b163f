name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  campaign:
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/cache/restore@v6
        with:
          path: ~/.cache/tensorstow/fuzz
          key: fuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-
      - run: fuzz/run campaign --seconds 600 --jobs 2
      - run: fuzz/run coverage
      # Corpora and findings are kept most of all when the campaign has failed.
      - if: always()
        uses: actions/cache/save@v6
        with:
          path: ~/.cache/tensorstow/fuzz
          key: fuzz-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: fuzz
          include-hidden-files: true
          path: |
            ~/.cache/tensorstow/fuzz
            !~/.cache/tensorstow/fuzz/**/corpus/*

  stress:
    strategy:
      fail-fast: false
      matrix:
        sanitizer: [tsan, asan]
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: fuzz/run stress --seconds 300 --sanitizer ${{ matrix.sanitizer }}

  dashboard:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: write
    env:
      MACHINE: GitHub ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/setup
      - name: Check out the history, which has a branch of its own
        run: |
          branch=$(git ls-remote origin refs/heads/perf-history)
          if [[ -n $branch ]]; then
            git fetch --depth 1 origin perf-history
            git worktree add -b perf-history "$RUNNER_TEMP/history" FETCH_HEAD
          else
            git worktree add --orphan -b perf-history "$RUNNER_TEMP/history"
          fi
      - run: perf/dashboard/run record "$RUNNER_TEMP/history" --machine "$MACHINE"
      - name: Keep the records, even those of a run that failed
        if: ${{ !cancelled() }}
        working-directory: ${{ runner.temp }}/history
        run: |
          git add --all
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --message "Record $GITHUB_SHA"
          git push origin perf-history
      - if: ${{ !cancelled() }}
        run: perf/dashboard/run site "$RUNNER_TEMP/history" "$RUNNER_TEMP/site"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: dashboard
          path: ${{ runner.temp }}/site
      - if: ${{ !cancelled() }}
        run: perf/dashboard/run compare "$RUNNER_TEMP/history" --machine "$MACHINE"
