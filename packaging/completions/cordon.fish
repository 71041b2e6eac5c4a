# Completion of `cordon` for fish.
function __cordon_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l lines (cordon complete -- $words[2..] "$current" 2>/dev/null)
    switch "$lines[1]"
        case :files
            __fish_complete_path "$current"
        case :command
            complete --do-complete "$current"
        case '*'
            string join \n -- $lines
    end
end
complete --command cordon --no-files --arguments '(__cordon_complete)'
