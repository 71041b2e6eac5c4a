agent     gemini
policy    std.gemini
needs     git
keep      ~/.gemini
key       GEMINI_API_KEY x-goog-api-key generativelanguage.googleapis.com GOOGLE_GEMINI_BASE_URL
pass      GEMINI_MODEL
quiet     play.googleapis.com
read      ~/.gemini/GEMINI.md
read      ~/.gemini/commands
probes    gemini* .env
