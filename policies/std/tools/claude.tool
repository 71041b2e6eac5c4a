agent     claude
policy    std.claude
needs     git
keep      /var/lib/claude
key       ANTHROPIC_API_KEY x-api-key api.anthropic.com ANTHROPIC_BASE_URL
key       ANTHROPIC_AUTH_TOKEN Authorization api.anthropic.com ANTHROPIC_BASE_URL
key       CLAUDE_CODE_OAUTH_TOKEN Authorization api.anthropic.com
pass      ANTHROPIC_MODEL
get       api.anthropic.com Claude Code checks that it is online
get       platform.claude.com Claude Code checks that it is online
quiet     statsig.anthropic.com downloads.claude.ai
# Your own instructions, but not your settings or login, which may hold keys.
read      ~/.claude/CLAUDE.md at /var/lib/claude/CLAUDE.md
read      ~/.claude/agents at /var/lib/claude/agents
read      ~/.claude/commands at /var/lib/claude/commands
read      ~/.claude/skills at /var/lib/claude/skills
probes    claude* .docker
