# Codex, with `--agent codex`
# edits, tests, commits, and resumes its session in a second run
# shellcheck shell=bash
need node
export OPENAI_API_KEY=$KEY
start_agent codex
expect 'Add sums' codex exec "$TASK"
check_agents_work
expect WALNUT codex exec resume --last 'Which word?'
