name: Cordon
description: Check, test and compare Cordon policies, and show what a change newly grants.

inputs:
  files:
    description: The policies, as git pathspecs, one on each line.
    default: "*.cordon"
  base:
    description: The revision to compare with. It must have been fetched.
    default: ${{ github.event.pull_request.base.sha }}
  within:
    description: A ceiling that every policy must stay within. A relative path is read from the base.
    default: ""
  wider:
    description: What to do about a policy that grants more than at the base, `report` or `fail`.
    default: report
  reports:
    description: The folder for check.sarif, tests.xml and diff.md.
    default: cordon-reports
  release-url:
    description: Where to fetch the release's tarball, if not where the pinned revision says.
    default: ""
  release-sha256:
    description: The digest that the tarball must have, if not the one in the pinned revision.
    default: ""

outputs:
  wider:
    description: Whether some policy grants more than at the base, `true` or `false`.
    value: ${{ steps.review.outputs.wider }}

# Inputs reach the shell as variables only, so they stay text.
runs:
  using: composite
  steps:
    - name: Decide whether a cached build is needed, and can be trusted
      id: plan
      shell: bash
      env:
        CORDON_RELEASE_URL: ${{ inputs.release-url }}
        CORDON_RELEASE_SHA256: ${{ inputs.release-sha256 }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        TOKEN: ${{ github.token }}
      run: |
        key=$("$GITHUB_ACTION_PATH/integrations/get-cordon" key)
        if [[ -n $key ]] && "$GITHUB_ACTION_PATH/integrations/may-restore-cache" "$key"; then
          echo "key=$key" >> "$GITHUB_OUTPUT"
        fi
    - name: Restore the build
      id: restore
      if: steps.plan.outputs.key != ''
      uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.plan.outputs.key }}
        path: ${{ runner.temp }}/cordon-programs/${{ steps.plan.outputs.key }}
    - name: Check that no entry was saved meanwhile
      if: steps.restore.outputs.cache-matched-key != ''
      shell: bash
      env:
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        KEY: ${{ steps.plan.outputs.key }}
        TOKEN: ${{ github.token }}
      run: |
        "$GITHUB_ACTION_PATH/integrations/may-restore-cache" "$KEY"
    - name: Get cordon
      shell: bash
      env:
        CORDON_RELEASE_URL: ${{ inputs.release-url }}
        CORDON_RELEASE_SHA256: ${{ inputs.release-sha256 }}
      run: |
        export CORDON_CACHE=$RUNNER_TEMP/cordon-programs
        program=$("$GITHUB_ACTION_PATH/integrations/get-cordon" --install-packages path)
        [[ $program == "$(type -P cordon)" ]] || dirname "$program" >> "$GITHUB_PATH"
    # At once, because a review that fails ends the action. Never in a run for a pull request.
    - name: Save the build
      if: >-
        steps.plan.outputs.key != '' && steps.restore.outputs.cache-hit != 'true' &&
        github.ref == format('refs/heads/{0}', github.event.repository.default_branch) &&
        contains(fromJSON('["push", "workflow_dispatch"]'), github.event_name)
      uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.plan.outputs.key }}
        path: ${{ runner.temp }}/cordon-programs/${{ steps.plan.outputs.key }}
    - name: Review the policies
      id: review
      shell: bash
      env:
        POLICY_FILES: ${{ inputs.files }}
        POLICY_BASE: ${{ inputs.base }}
        POLICY_WITHIN: ${{ inputs.within }}
        POLICY_WIDER: ${{ inputs.wider }}
        POLICY_REPORTS: ${{ inputs.reports }}
      run: |
        "$GITHUB_ACTION_PATH/integrations/review-policies"
