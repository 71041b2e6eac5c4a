# Copy to .github/workflows/. Replace example/cordon@main with where Cordon is, and the commit of a
# release.
name: Policies

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  actions: read # Only for a revision that is no release: to see who saved its cached build.

jobs:
  policies:
    runs-on: ubuntu-latest
    steps:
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
