# Copy into .gitlab-ci.yml, and set the two variables to where Cordon is, and to the commit of a
# release. Any other commit is built. To build it only once, also set the CI/CD variable
# CORDON_CACHE_PUBLIC_KEY, not protected, to the text of the public half of CORDON_SIGNING_KEY.
.cordon-source:
  image: debian:13
  variables:
    CORDON_REPOSITORY: https://git.example.com/example/cordon.git
    CORDON_REVISION: main
    CORDON_CACHE: /opt/cordon-programs
  before_script:
    - apt-get update && apt-get install -y git ca-certificates curl openssl
    - git -C /opt clone --quiet -- "$CORDON_REPOSITORY" cordon
    - git -C /opt/cordon checkout --quiet "$CORDON_REVISION" --

# Any branch can write to the cache, and restoring it can overwrite any file of a checkout. So only
# this job has the cache, it has no checkout, and it takes a build from there only if it is signed.
get-cordon:
  extends: .cordon-source
  stage: .pre
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: { CACHE_POLICY: pull }
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: { CACHE_POLICY: pull-push }
  variables:
    GIT_STRATEGY: none
    CORDON_SHARED_CACHE: cordon-cache
  cache:
    key: cordon
    paths: [cordon-cache]
    policy: $CACHE_POLICY
    unprotect: true
  script:
    - /opt/cordon/integrations/get-cordon --install-packages path
    - mkdir -p "$CORDON_CACHE" && rm -rf cordon-program.tar.gz
    - tar -czf cordon-program.tar.gz -C "$CORDON_CACHE" .
  artifacts:
    paths: [cordon-program.tar.gz]
    expire_in: 1 week

.cordon:
  extends: .cordon-source
  needs: [get-cordon]
  variables:
    GIT_DEPTH: "0"
  before_script:
    - !reference [.cordon-source, before_script]
    - mkdir -p "$CORDON_CACHE" && tar -xzf cordon-program.tar.gz -C "$CORDON_CACHE"
    - program=$(/opt/cordon/integrations/get-cordon --install-packages path)
    - export PATH="${program%/*}:$PATH"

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
