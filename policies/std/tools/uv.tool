marks     uv.lock uv.toml
policy    std.uv
programs  uv
needs     python
keep      ~/.cache/uv
pass      UV_PYTHON_INSTALL_DIR
file      ~/.config/uv/uv.toml
  # Yours may hold a login. Its indexes are in variables.
probes    uv .netrc
ask
  echo "read $(uv python dir)"
  # It writes the indexes that it would use at the top of what it compiles. The default comes first.
  indexes() { uv pip compile --quiet --offline --no-cache --no-header --emit-index-url "$@" /dev/null | sed -n 's/^--.*index-url //p'; }
  usual=$(env -u UV_DEFAULT_INDEX -u UV_INDEX_URL -u UV_INDEX -u UV_EXTRA_INDEX_URL uv pip compile --quiet --offline --no-cache --no-header --emit-index-url --no-config /dev/null | sed -n 's/^--index-url //p')
  set -f -- $(indexes)
  [ $# -gt 0 ] || exit
  if [ "$1" = "$usual" ]; then echo "registry $1"; else echo "mirror $1"; echo "set UV_DEFAULT_INDEX $1"; fi
  shift
  echo "mirror $*"
  echo "set UV_INDEX $*"
