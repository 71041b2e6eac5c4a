# shellcheck shell=bash
# Installs a runsc that level gvisor accepts. Source it after tools/packages.sh.

has_current_runsc() {
  local date
  date=$(runsc --version 2> /dev/null | grep -Eom1 '[0-9]{8}\.') && ((${date%.} >= 20240729))
}

# Debian 12 has one only in its backports. apt is told of those by options, with lists of its own,
# so the host's sources stay as they are.
install_runsc_from_backports() (
  local sudo=() mirror folder
  ((EUID == 0)) || sudo=(sudo)
  # shellcheck disable=SC2016  # The format is apt's.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    'Release: bookworm' 'Component: main' | head -n 1)
  folder=$(mktemp -d) || exit
  trap '"${sudo[@]}" rm -rf "$folder"' EXIT
  chmod 755 "$folder"
  mkdir "$folder/lists" "$folder/parts"
  echo "deb $mirror bookworm-backports main" > "$folder/sources.list"
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq
    -o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts="$folder/parts"
    -o Dir::State::Lists="$folder/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
  echo "Installing with ${sudo[*]:+sudo }apt-get, from bookworm-backports: runsc" >&2
  "${apt[@]}" update &&
    "${apt[@]}" install --no-install-recommends runsc/bookworm-backports > /dev/null
)

install_runsc() {
  has_current_runsc && return
  if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
    install_runsc_from_backports
  else
    install_missing runsc
  fi
  has_current_runsc || { echo "No runsc 20240729 or later is first on PATH." >&2 && return 1; }
}
