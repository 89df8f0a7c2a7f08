# @@{mark}. It brings home the saves that cloud routines parked.
name: mdmem parked saves

# Never add `push` or `pull_request`: those run the version of this file that was pushed.
on:
  schedule:
    - cron: "@@{cron}"
  workflow_dispatch:

permissions: {}

concurrency: ${{ github.workflow_ref }}

env:
  MDMEM_SOURCE: @@{source}

defaults:
  run:
    working-directory: @@{folder}

jobs:
  rescue:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # To save the memory.
    steps:
      # Only the default branch is checked out. The others are read as data.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          lfs: @@{lfs}
@@{unlock}      - run: pipx install "mdmem @ ${MDMEM_SOURCE:?Set the variable MDMEM_SOURCE}"
      - run: mdmem rescue --parked --apply
