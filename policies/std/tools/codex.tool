agent     codex
policy    std.codex
needs     git
keep      ~/.codex
key       OPENAI_API_KEY Authorization api.openai.com
quiet     ab.chatgpt.com chatgpt.com raw.githubusercontent.com
read      ~/.codex/AGENTS.md
read      ~/.codex/prompts
