# shellcheck shell=bash
# How to install the TypeScript compiler and the linters that integrations/typescript pins. Source it
# from the checkout's root.

typescript=$PWD/integrations/typescript

# Runs no package's own script. The flags override those of an npm that started this script.
install_node_tools() (
  cd "$typescript" || return
  exec 9< .
  flock 9
  cmp -s package-lock.json node_modules/.installed && return
  npm ci --silent --ignore-scripts --include=dev --global=false --dry-run=false --prefix "$PWD" >&2 &&
    cp package-lock.json node_modules/.installed
)

# node_tool NAME ARGUMENT...: runs one of them in the package's folder.
node_tool() (cd "$typescript" && exec "node_modules/.bin/$1" "${@:2}")
