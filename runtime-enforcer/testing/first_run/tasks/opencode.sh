# opencode, with `--agent opencode`
# edits, tests, commits, and resumes its session in a second run
# shellcheck shell=bash
need npm
export ANTHROPIC_API_KEY=$KEY
echo registry=https://mirror.example.com/ > ~/.npmrc
start_agent opencode
expect 'Add sums' opencode run "$TASK"
check_agents_work
expect WALNUT opencode run --continue 'Which word?'
