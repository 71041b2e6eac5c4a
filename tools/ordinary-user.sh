# shellcheck shell=bash
# For a script that tries Cordon as an ordinary user, who may be unable to read the checkout. Sourcing
# this makes the folder $work, which is removed on exit. Copy into it what that user needs.

work=$(mktemp -d -p "${TMPDIR:-/var/tmp}")  # On a disk, as the store of an overlay must be.
trap 'chmod -R u+rwX "$work"; rm -rf "$work"' EXIT
mkdir "$work/home"

# as_ordinary_user [NAME=VALUE]... COMMAND...: runs it in $work, with a new home and few variables.
as_ordinary_user() (
  local become=() search=/usr/local/bin:/usr/bin:/bin node
  if ((EUID == 0)); then
    chown -R 54321:54321 "$work"
    become=(setpriv --reuid 54321 --regid 54321 --clear-groups)
  fi
  if node=$(command -v node); then search+=:${node%/*}; fi
  cd "$work" && exec "${become[@]}" env -i "PATH=$search" "HOME=$work/home" LANG=C.UTF-8 "$@"
)
