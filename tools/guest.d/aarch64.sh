# shellcheck shell=bash
# Makes the files of the aarch64 guest from Debian 13's packages. They are only unpacked, since
# their scripts cannot run here, so this script does the few steps of them that the tests need.

aarch64_packages=(
  linux-image-arm64 busybox-static                                             # To boot.
  base-files bash dash coreutils diffutils findutils grep gzip mawk sed tar    # Any system has these.
  debianutils hostname libc-bin mount ncurses-base netbase procps util-linux
  curl gcc git iproute2 libc6-dev libstdc++6 libz3-4 make openssl python3 socat # For the tests.
)

# fetch_aarch64 FOLDER: makes FOLDER, whole or not at all, with `vmlinux`, `modules` and `root`.
fetch_aarch64() (
  mkdir -p "$(dirname "$1")"
  staging=$(mktemp -d "$1.XXXXXX")
  trap 'rm -rf "$staging"' EXIT
  mkdir -p "$staging/guest/modules"
  cd "$staging/guest" || exit
  echo "Downloading Debian 13 for the aarch64 guest" >&2
  mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 --skip=check/qemu \
    --aptopt='APT::Sandbox::User "root"' --include="${aarch64_packages[*]}" trixie root ||
    die "cannot download Debian's packages for arm64"
  copy_modules root/usr/lib/modules modules
  mv root/boot/vmlinuz-* vmlinux
  rm -rf root/usr/lib/modules root/usr/share/{doc,locale,man}
  ln -s mawk root/usr/bin/awk
  ln -s gcc root/usr/bin/cc
  cp --remove-destination root/etc/ssl/openssl.cnf root/usr/lib/ssl/ # The guest has its own /etc.
  ln -s which.debianutils root/usr/bin/which
  # The guest cannot write to /usr, and would compile these anew at each start of Python.
  qemu-aarch64 -L root root/usr/bin/python3 -I -c \
    'import asyncio, ctypes, http.server, json, multiprocessing.pool, ssl, tempfile, urllib.request'
  mv -T "$PWD" "$1" 2> /dev/null || [[ -d $1 ]] # Another guest may have been faster.
)
