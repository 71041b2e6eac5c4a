# shellcheck shell=bash
# The Debian packages that each script needs, and how to install those that are missing.
# shellcheck disable=SC2034  # The lists are read by the scripts that source this file.

build_packages=(
  g++ cmake ninja-build pkg-config mold ccache antlr4 libantlr4-runtime-dev llvm-dev
  libncurses-dev libseccomp-dev nlohmann-json3-dev libcli11-dev libssl-dev libsodium-dev
  libsimdjson-dev libsqlite3-dev libcurl4-openssl-dev libevent-dev libc-ares-dev libboost-dev
  libarchive-dev liblz4-dev liblzma-dev libxxhash-dev libzstd-dev zlib1g-dev diffutils
)
test_packages=(
  "${build_packages[@]}" catch2 libz3-dev
  git make curl openssl util-linux mount iproute2 socat nodejs
  python3 python3-venv python3-pip python3-pytest python3-jsonschema
)
test_packages+=(mandoc zsh fish file dpkg-dev debootstrap)  # For the installed files.
test_packages+=(qemu-system-x86 busybox-static xz-utils zstd e2fsprogs)  # For the guests.
# Large, or a server that Debian starts. Without one, the tests that use it are skipped.
peer_packages=(chromium clickhouse-server neovim pre-commit umoci openssh-client)
peer_packages+=(runc)
lint_packages=(
  "${test_packages[@]}" clang-format-19 clang-22 clang-tidy-22 shellcheck eslint lua-check
)
bench_packages=("${test_packages[@]}" bubblewrap ripgrep)

install_missing() {
  if ! command -v dpkg-query > /dev/null; then
    echo "This is not Debian, so nothing is installed. Cordon needs the equivalents of: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo > /dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    sudo=(sudo)
  fi
  echo "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" > /dev/null
}
