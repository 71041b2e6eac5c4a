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

outputs:
  wider:
    description: Whether some policy grants more than at the base, `true` or `false`.
    value: ${{ steps.review.outputs.wider }}

# Inputs reach the shell as variables only, so they stay text.
runs:
  using: composite
  steps:
    - name: Build cordon, unless it is on PATH
      shell: bash
      run: |
        if ! command -v cordon > /dev/null; then
          "$GITHUB_ACTION_PATH/integrations/install"
          echo "$GITHUB_ACTION_PATH/build" >> "$GITHUB_PATH"
        fi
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
