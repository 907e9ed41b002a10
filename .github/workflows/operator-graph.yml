name: Operator graph

on:
  release:
    types: [published]
  workflow_dispatch:
    inputs:
      tag:
        description: The release to attach the graphs to
        required: true

permissions:
  contents: write

env:
  TAG: ${{ github.event.release.tag_name || inputs.tag }}

jobs:
  attach:
    runs-on: ubuntu-24.04 # x86-64, the one architecture whose machine code rushlight reads
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ env.TAG }}
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install rushlight and PyTorch
        run: python -m pip install --constraint constraints.txt .
      - name: Generate the plain and the debug graph
        run: |
          library=$(python -c 'import torch; print(torch.__path__[0])')/lib/libtorch_cpu.so
          version=$(python -c 'import torch; print(torch.__version__.partition("+")[0])')
          mkdir graphs
          rushlight deps "$library" -o "graphs/torch-$version-operators.yaml"
          rushlight deps "$library" --debug-path -o "graphs/torch-$version-operators-debug.yaml"
      - name: Attach them to the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release upload "$TAG" graphs/*.yaml --clobber --repo "$GITHUB_REPOSITORY"
