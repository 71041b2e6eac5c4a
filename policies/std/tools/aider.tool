agent     aider
policy    std.aider
needs     git
key       ANTHROPIC_API_KEY x-api-key api.anthropic.com ANTHROPIC_BASE_URL
key       OPENAI_API_KEY Authorization api.openai.com OPENAI_BASE_URL
key       OPENROUTER_API_KEY Authorization openrouter.ai
key       DEEPSEEK_API_KEY Authorization api.deepseek.com
# Its history is in the project.
pass      AIDER_MODEL
probes    aider .env
