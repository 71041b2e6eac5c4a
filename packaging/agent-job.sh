#!/bin/sh
# A build and a commit under the installed example for a coding agent, first as a bundle for runc and
# then with `cordon run`, for tools/try-release. It runs as an ordinary user, and needs cc, git, make
# and runc.
set -eux
example=$(dirname "$(command -v cordon)")/../share/doc/cordon/policies/examples/coding-agent.cordon
mkdir "$HOME/agent" "$HOME/agent/project"
cd "$HOME/agent/project"
export CORDON_HOME="$HOME/agent/store"

git init -q
git config user.name dev
git config user.email dev@example.test
echo 'int main(void) { return 0; }' > hello.c
echo TOKEN=made-up > .env
printf '.env\nhello\n' > .gitignore
git add .
git commit -qm first

# shellcheck disable=SC2016  # It is for the shell in the sandbox.
work='set -e
  echo "// $0" >> hello.c
  make hello
  ./hello
  git commit -qam "$0"
  if grep -s TOKEN .env || touch .git/hooks/pre-commit 2> /dev/null; then exit 1; fi'

sed 's/overlay "/write "/; s/ size 16GiB//' "$example" > ../agent.cordon
cordon compile ../agent.cordon --target oci -o ../bundle --host-cwd "$PWD" --host-home "$HOME" \
  --accept-missing user
../bundle/oci/run sh -c "$work" under-runc
test "$(git log -1 --format=%s)" = under-runc

cordon run -p "$example" -- sh -c "$work" under-cordon
test "$(git log -1 --format=%s)" = under-runc
cordon changes apply last
test "$(git log -1 --format=%s)" = under-cordon
test -z "$(git status --porcelain)"
cordon audit verify
