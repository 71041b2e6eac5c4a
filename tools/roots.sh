# shellcheck shell=bash
# Makes minimal roots of Debian releases, and runs commands in them. Both need root. Every mount is
# in a namespace of its own, so nothing is left mounted. Source it from the checkout's root, after
# packages.sh.

# Installs what the functions below need, or says why they cannot work here.
require_roots() {
  if ((EUID != 0)) || ! command -v apt-get > /dev/null; then
    echo "This needs root, on Debian or Ubuntu." >&2
    return 1
  fi
  install_missing mmdebstrap debian-archive-keyring git
}

# copy_checkout FOLDER: makes FOLDER hold the checkout's files, without what git ignores. Times are
# kept, and so is FOLDER/build, so that a build there does no more than it must.
copy_checkout() {
  mkdir -p "$1"
  find "$1" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
  git -c safe.directory="$PWD" ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read --files-from - | tar -x -C "$1" --no-same-owner
}

# make_root SUITE FOLDER [PACKAGE...]
make_root() {
  local suite=$1 folder=$2 options=() IFS=,
  shift 2
  # These suites' package lists expire after a week, and a mirror may be older. They serve only
  # tests, and their signatures are still checked.
  if [[ $suite == sid || $suite == forky ]]; then
    options=('--aptopt=Acquire::Check-Valid-Until "false"')
  fi
  unshare --mount mmdebstrap --quiet --mode=root --variant=minbase --skip=cleanup/apt/lists \
    --dpkgopt=force-unsafe-io "${options[@]}" --include="ca-certificates${*:+,$*}" "$suite" "$folder" || return
  # So that host names and certificates work in the root as they do on the host.
  if [[ -f /etc/hosts ]]; then cp /etc/hosts "$folder/etc/"; fi
  if [[ -d /usr/local/share/ca-certificates ]]; then
    cp -r /usr/local/share/ca-certificates "$folder/usr/local/share/"
    in_root "$folder" update-ca-certificates > /dev/null 2>&1
  fi
}

# in_root FOLDER [--bind PATH INSIDE]... COMMAND...
# The command starts with an empty environment; NAME=VALUE may precede it, as for env. This is not
# chroot, under which the kernel forbids user namespaces.
in_root() {
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child sh -ec '
    mount --bind "$0" "$0"
    while [ "$1" = --bind ]; do
      mkdir -p "$0$3"
      mount --bind "$2" "$0$3"
      shift 3
    done
    cd "$0"
    mount -t proc proc proc
    mount --rbind /dev dev
    mount --rbind /sys sys
    pivot_root . mnt
    cd /
    umount --lazy /mnt
    env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
      DEBIAN_FRONTEND=noninteractive "$@"
  ' "$@"
}

# add_user FOLDER: gives the root the user `dev`, and the name api.example.test for its loopback.
add_user() {
  in_root "$1" useradd --create-home dev
  echo '127.0.0.1 api.example.test' >> "$1/etc/hosts"
}

# as_user FOLDER COMMAND...: runs the command as `dev`, with no network but a loopback of its own.
# The root needs iproute2.
as_user() {
  in_root "$1" HOME=/home/dev unshare --net sh -ec '
    ip link set lo up
    exec setpriv --reuid dev --regid dev --clear-groups env "$@"' - "${@:2}"
}
