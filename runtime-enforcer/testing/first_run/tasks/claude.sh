# Claude Code, with `--agent claude`
# edits, tests, commits, and resumes its session in a second run
# shellcheck shell=bash
export ANTHROPIC_API_KEY=$KEY
start_agent claude
expect 'Add sums' claude --dangerously-skip-permissions -p "$TASK"
check_agents_work
expect WALNUT claude --continue -p 'Which word?'

# As the README starts it: on a terminal, with its own first questions, which it asks only once.
[[ $LEVEL == namespace ]] || exit 0
export TERM=xterm-256color
mkdir -p "$MIRROR/api" "$MIRROR/v1/oauth"
touch "$MIRROR/api/hello" "$MIRROR/v1/oauth/hello"
converse() { python3 "$HERE/converse.py" "$@" -- "$CORDON" run -p agent.cordon -- claude; }
talk=('for agents' 'Which word?\n' 'is forgotten' '/exit\n')
converse 'text style' '\n' 'use this API key' '^\n' 'Enter to continue' '\n' 'I trust' 'v\n' "${talk[@]}"
converse "${talk[@]}"
