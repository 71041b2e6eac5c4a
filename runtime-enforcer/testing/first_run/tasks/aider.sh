# Aider, with `--agent aider`
# edits, tests, commits, and resumes its session in a second run
# shellcheck shell=bash
export ANTHROPIC_API_KEY=$KEY
start_agent aider
expect 'Add sums' aider --yes-always --auto-test --test-cmd 'python3 test_sums.py' -m "$TASK" sums.py
check_agents_work
expect WALNUT aider --yes-always --restore-chat-history -m 'Which word?'
