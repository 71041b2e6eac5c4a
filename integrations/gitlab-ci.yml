# Copy into .gitlab-ci.yml, and set the two variables to where Cordon is, and to a commit of it.
.cordon:
  image: debian:12
  variables:
    CORDON_REPOSITORY: https://git.example.com/example/cordon.git
    CORDON_REVISION: main
    GIT_DEPTH: "0"
  before_script:
    - apt-get update && apt-get install -y git ca-certificates
    - git clone --quiet "$CORDON_REPOSITORY" /opt/cordon
    - git -C /opt/cordon checkout --quiet "$CORDON_REVISION"
    - /opt/cordon/integrations/install
    - export PATH="/opt/cordon/build:$PATH"

review-policies:
  extends: .cordon
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    POLICY_FILES: policies/*.cordon
    POLICY_WITHIN: policies/ceiling.cordon
    POLICY_BASE: $CI_MERGE_REQUEST_DIFF_BASE_SHA
  script:
    - /opt/cordon/integrations/review-policies
  artifacts:
    when: always
    expose_as: What the policies now grant
    paths: [cordon-reports/diff.md]
    reports:
      junit: cordon-reports/tests.xml

# CORDON_SIGNING_KEY is a protected variable of the type File.
sign-policy:
  extends: .cordon
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - cordon compile policies/agent.cordon --within policies/ceiling.cordon --target bpf -o bundle
    - cordon sign bundle --key "$CORDON_SIGNING_KEY" --commit "$CI_COMMIT_SHA" --expires 90d
  artifacts:
    paths: [bundle]
