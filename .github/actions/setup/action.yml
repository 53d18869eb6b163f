name: Set up
description: Installs micromamba, and restores the results of this job's earlier builds
runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - uses: actions/cache@v6
      with:
        path: ~/.cache/tensorstow/actions
        key: build-${{ github.job }}-${{ hashFiles('third_party/toolchain.yml') }}-${{ github.sha }}
        restore-keys: build-${{ github.job }}-${{ hashFiles('third_party/toolchain.yml') }}-
    # Each cache starts from the one before, so it would otherwise only grow.
    - shell: bash
      run: |
        mkdir -p ~/.cache/tensorstow/actions
        find ~/.cache/tensorstow/actions -type f -mtime +7 -delete
