# @@{mark}. Export again when a schedule or a harness changes.
name: mdmem

on:
  schedule:
@@{schedule}    - cron: "@@{watch}"
  workflow_dispatch:

permissions: {}

env:
  MDMEM_SOURCE: @@{source}

defaults:
  run:
    working-directory: @@{folder}

jobs:
  tick:
    if: github.event.schedule != '@@{watch}'
    runs-on: ubuntu-latest
    timeout-minutes: @@{minutes}
    permissions:
      contents: write # To save the memory.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # History tells a new routine from one that was missed.
          lfs: @@{lfs}
@@{unlock}      - run: pipx install "mdmem[@@{extras}] @ ${MDMEM_SOURCE:?Set the variable MDMEM_SOURCE}"
@@{harness}@@{sandbox}      - run: mdmem schedule tick
        env:
@@{variables}
  watchdog:
    if: github.event.schedule == '@@{watch}'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # To note which alerts it has sent.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          lfs: @@{lfs}
@@{unlock}      - run: pipx install "mdmem @ ${MDMEM_SOURCE:?Set the variable MDMEM_SOURCE}"
      - run: mdmem status --notify
        env:
          MDMEM_NOTIFY: ${{ secrets.MDMEM_NOTIFY }}
          MDMEM_HEARTBEAT: ${{ secrets.MDMEM_HEARTBEAT }}
