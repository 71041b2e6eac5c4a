# Gemini CLI, with `--agent gemini`
# edits, tests, commits, and resumes its session in a second run
# shellcheck shell=bash
need node
export GEMINI_API_KEY=$KEY GEMINI_MODEL=gemini-2.5-pro
start_agent gemini
expect 'Add sums' gemini --yolo -p "$TASK"
check_agents_work
expect WALNUT gemini --resume latest -p 'Which word?'
