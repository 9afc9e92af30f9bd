# Runs the benchmarks of the base commit and of the change on one machine, and compares them.
# Hosted runners have no GPU and no public data, so the benchmarks that need either say they are skipped.
name: Benchmarks

on:
  pull_request:

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - name: Measure the base commit
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git checkout --quiet "$BASE"
          cargo xtask bench --save-baseline base
      - name: Measure the change against it
        run: |
          git checkout --quiet "$GITHUB_SHA"
          cargo xtask bench --baseline-lenient base --color never | tee "$RUNNER_TEMP/comparison.txt"
          { echo '```'; cat "$RUNNER_TEMP/comparison.txt"; echo '```'; } >> "$GITHUB_STEP_SUMMARY"
