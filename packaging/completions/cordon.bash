# shellcheck shell=bash
# Completion of `cordon` for bash.
_cordon() {
  local lines=() current=${COMP_WORDS[COMP_CWORD]}
  mapfile -t lines < <(cordon complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2> /dev/null)
  case ${lines[0]:-} in
    :files) compopt -o default && COMPREPLY=() ;;
    :command) mapfile -t COMPREPLY < <(compgen -c -- "$current") ;;
    *) COMPREPLY=("${lines[@]%%$'\t'*}") ;;
  esac
}
complete -F _cordon cordon
