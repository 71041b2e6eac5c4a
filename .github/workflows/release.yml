# Pushing the tag release-VERSION builds, tries and publishes that version as vVERSION.
# tools/pin-release says why there are two tags.
name: Release

on:
  push:
    # A v tag that a person pushes would have no release, so it fails here. The one that this
    # workflow pushes starts no run.
    tags: ["release-*", "v[0-9]*"]

permissions: {}

concurrency: release

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Check the tag against the version
        run: tools/pin-release check "$GITHUB_REF_NAME"
      - name: Prepare the runner for Debian roots and for user namespaces
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq debian-archive-keyring
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo tools/release
      - run: sudo tools/try-release
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: dist
          path: |
            dist/*.tar.gz
            dist/*.deb
            dist/*.whl
            dist/*.tgz
            dist/SHA256SUMS
          if-no-files-found: error

  # The only job that can write, and it runs nothing that was built.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          name: dist
          path: dist
      - name: Pin the digests, and publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=v$(tools/pin-release check "$GITHUB_REF_NAME")
          (cd dist && sha256sum --check --strict SHA256SUMS)
          git config user.name 'github-actions[bot]'
          git config user.email 'github-actions[bot]@users.noreply.github.com'
          tools/pin-release tag "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$tag"
          # The files are uploaded first, so that a failed upload leaves no tag that needs them.
          gh release create "$tag" dist/* --draft --title "Cordon ${tag#v}" \
            --notes "Pin the action, the GitLab job and the hooks to $(git rev-parse HEAD)."
          git push origin "refs/tags/$tag"
          gh release edit "$tag" --draft=false
