# Copy to .github/workflows/, and replace example/cordon with where Cordon is, pinned to a commit.
name: Policies

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  policies:
    runs-on: ubuntu-latest
    container: debian:12 # Cordon is built from its packages.
    steps:
      - name: Install git
        run: |
          apt-get update && apt-get install -y git ca-certificates
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: example/cordon@main
        id: cordon
        with:
          files: policies/*.cordon
          within: policies/ceiling.cordon
      - if: steps.cordon.outputs.wider == 'true'
        run: echo "::notice::This change grants more. The job's summary says what."

      - name: Sign what was merged
        if: github.event_name == 'push'
        shell: bash
        env:
          KEY: ${{ secrets.CORDON_SIGNING_KEY }}
        run: |
          cordon compile policies/agent.cordon --within policies/ceiling.cordon --target bpf -o bundle
          cordon sign bundle --key <(printf '%s\n' "$KEY") --commit "$GITHUB_SHA" --expires 90d
      - uses: actions/upload-artifact@v4
        if: github.event_name == 'push'
        with:
          name: bundle
          path: bundle
