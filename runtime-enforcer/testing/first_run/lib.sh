# shellcheck shell=bash
# What each script in tasks/ starts with. It runs on the host's side, in an empty project, with a
# made-up home and no way out of its network. Its first two lines are its row of the manual's table.
#
#   CORDON  the program           LEVEL  the isolation level
#   PEERS   see tools/agents.sh   HERE   this folder
#   MIRROR  the folder that https://mirror.example.com serves
#   KEY     the made-up key that the scripted model wants
#   FOLLOW_ADVICE  if it is set, the task's first command goes through follow_advice.py
set -eu

# Ends the task as skipped unless each program or path is there.
need() {
  for name; do
    command -v "$name" > /dev/null || [[ -e $name ]] || { echo "$name is not installed" && exit 77; }
  done
}

use_peer() {
  need "$PEERS/$1/bin/$1"
  PATH=$PEERS/$1/bin:$PATH
}

init() {
  echo MADE_UP=1 > .env
  echo .env > .gitignore
  "$CORDON" init "$@" > /dev/null
  cp agent.cordon ../written.cordon
  furnish_home
}

# A real home has settings and logins, which the tools look for. That must not count as a denial.
furnish_home() {
  local name
  for name in .bashrc .profile .bash_history .gitconfig .netrc .npmrc .pypirc .pgpass .psqlrc .env \
    .ssh/config .ssh/known_hosts .aws/config .aws/credentials .docker/config.json .kube/config \
    .config/gh/hosts.yml .config/git/ignore .config/chromium/Default/Cookies .pki/nssdb/cert9.db \
    .cargo/credentials.toml .m2/settings.xml .gradle/gradle.properties .cache/pip/entry \
    .npm/_cacache/entry .claude.json .claude/settings.json .claude/.credentials.json .codex/auth.json \
    .gemini/oauth_creds.json .local/share/opencode/auth.json .aider.conf.yml; do
    mkdir -p "$(dirname ~/$name)"
    touch ~/$name
  done
}

run() {
  local flags=(--isolation "$LEVEL")
  [[ $LEVEL != microvm ]] || flags+=(--accept-missing kvm)
  if [[ -n ${FOLLOW_ADVICE:-} && ! -e ../weak.cordon ]]; then
    /usr/bin/python3 -I "$HERE/follow_advice.py" "${flags[@]}" -- "$@" >&2 || exit
    cp agent.cordon ../written.cordon
  fi
  "$CORDON" run -p agent.cordon "${flags[@]}" -- "$@"
}

# expect TEXT COMMAND...: the command succeeds in the sandbox, and prints the text.
expect() {
  local output status=0
  output=$(run "${@:2}") || status=$?
  [[ $status == 0 && $output == *"$1"* ]] || { echo "${*:2}: status $status: $output" && exit 1; }
}

# The scripted model has an agent write sums.py, run this test and commit.
start_agent() {
  use_peer "$1"
  need git python3
  git init -q
  printf 'from sums import add\nopen("tested", "w").write(str(add(40, 2)))\n' > test_sums.py
  init --agent "$1"
  # shellcheck disable=SC2034  # For the tasks.
  TASK="Remember walnut, and write $PWD/sums.py"
}

check_agents_work() {
  [[ $(cat tested) == 42 ]]
  git show HEAD:sums.py | cmp - sums.py
  [[ $(run env) != *"$KEY"* ]]
}

# A wheel on the mirror, whose module says 42.
publish_wheel() {
  mkdir -p "$MIRROR/simple/answer" ../wheel/answer-1.dist-info
  (
    cd ../wheel
    echo 'VALUE = 42' > answer.py
    printf 'Metadata-Version: 2.1\nName: answer\nVersion: 1\n' > answer-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > answer-1.dist-info/WHEEL
    : > answer-1.dist-info/RECORD
    python3 -m zipfile -c "$MIRROR/answer-1-py3-none-any.whl" ./*
  )
  echo '<a href="/answer-1-py3-none-any.whl">answer-1-py3-none-any.whl</a>' \
    > "$MIRROR/simple/answer/index.html"
}

# What a second run needs must have been kept.
close_mirror() { mv "$MIRROR" "$MIRROR.closed"; }
