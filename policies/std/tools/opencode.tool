agent     opencode
policy    std.opencode
# It installs its plugins and providers with npm.
needs     git node
key       ANTHROPIC_API_KEY x-api-key api.anthropic.com ANTHROPIC_BASE_URL
key       OPENAI_API_KEY Authorization api.openai.com OPENAI_BASE_URL
key       OPENROUTER_API_KEY Authorization openrouter.ai
key       DEEPSEEK_API_KEY Authorization api.deepseek.com
keep      ~/.cache/opencode ~/.config/opencode ~/.local/share/opencode ~/.local/state/opencode
get       models.opencode.ai The list of models of opencode
probes    opencode* .npmrc
read      ~/.config/opencode/AGENTS.md
