# shellcheck shell=bash
# How to install the agents and the toolchains that the first-run tests use, in build/peers/agents.
# Source it from the checkout's root. A test whose program is absent is a named skip.

agents=$PWD/build/peers/agents

# Agents call home, and so may their install scripts. These get no network, variables or home.
run_offline() {
  local home status=0
  home=$(mktemp -d)
  unshare --user --map-current-user --net \
    env -i HOME="$home" PATH="$(dirname "$(command -v node)"):/usr/bin:/bin" "$@" || status=$?
  rm -rf "$home"
  return "$status"
}

# As `npm install -g` does, with a prefix for each agent.
install_npm_agent() {
  local prefix=$agents/$1 package=$2 version=$3 script=${4:-}
  [[ ! -e $prefix/$version ]] || return 0
  rm -rf "$prefix"
  npm install --silent --global --ignore-scripts --prefix "$prefix" "$package@$version" &&
    { [[ -z $script ]] || (cd "$prefix/lib/node_modules/$package" && run_offline node "$script"); } &&
    touch "$prefix/$version"
}

# As pipx does. Only wheels are taken, so nothing of a package runs here.
install_python_tool() {
  local prefix=$agents/$1 package=$2 version=$3
  [[ ! -e $prefix/$version ]] || return 0
  rm -rf "$prefix"
  /usr/bin/python3 -m venv "$prefix" &&
    "$prefix/bin/pip" install --quiet --no-compile --only-binary :all: "$package==$version" &&
    touch "$prefix/$version"
}

# An environment for the Python package's adapters. The package is installed in place, so that its
# entry point exists and its source is the checkout's.
install_frameworks() {
  local prefix=$agents/$1 package=$PWD/integrations/python wanted
  shift
  wanted="$* $package $(cksum < "$package/pyproject.toml")"
  [[ $(cat "$prefix/installed" 2> /dev/null) != "$wanted" ]] || return 0
  /usr/bin/python3 -m venv "$prefix" &&
    "$prefix/bin/pip" install --quiet --no-compile --only-binary :all: langchain-tests==1.1.9 "$@" &&
    "$prefix/bin/pip" install --quiet --no-deps --editable "$package" &&
    echo "$wanted" > "$prefix/installed"
}

install_conda_tool() {
  local prefix=$agents/$1 version=$2
  [[ ! -e $prefix/$version ]] || return 0
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge --no-deps "$1=$version" &&
    touch "$prefix/$version"
}

# What Maven downloads for the tests' project, which they then serve as a mirror.
install_maven_repository() {
  local prefix=$agents/maven project=runtime-enforcer/testing/first_run/maven version
  version=$(cksum < "$project/pom.xml" | cut -d ' ' -f 1)
  [[ ! -e $prefix/$version ]] || return 0
  rm -rf "$prefix"
  mkdir -p "$prefix" && cp -r "$project" "$prefix/project" &&
    mvn --quiet --batch-mode -f "$prefix/project" -Dmaven.repo.local="$prefix/repository" test &&
    touch "$prefix/$version"
}

not_installed() { echo "$1 could not be installed, so its test will be skipped." >&2; }

install_agents() {
  install_npm_agent claude @anthropic-ai/claude-code 2.1.358 install.cjs || not_installed "Claude Code"
  install_npm_agent codex @openai/codex 0.177.4 || not_installed Codex
  install_npm_agent gemini @google/gemini-cli 0.72.0 || not_installed "Gemini CLI"
  install_npm_agent opencode opencode-ai 1.19.5 postinstall.mjs || not_installed opencode
  install_python_tool uv uv 0.14.0 || not_installed uv
  install_python_tool sshd asyncssh 2.26.0 || not_installed "An SSH server"
}

install_agents_of_slow_tests() {
  install_python_tool aider aider-chat 0.86.2 || not_installed Aider
  install_conda_tool gradle 9.3.1 || not_installed Gradle
  install_maven_repository || not_installed "Maven's plugins"
  install_frameworks frameworks inspect-ai==0.3.299 deepagents==0.7.59 openai-agents==0.30.0 'mypy<2' ||
    not_installed "The agent frameworks"
  install_frameworks deepagents-0.6 deepagents==0.6.12 || not_installed "deepagents 0.6"
}
