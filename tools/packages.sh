# shellcheck shell=bash
# The Debian packages that each script needs, and how to install those that are missing.
# shellcheck disable=SC2034  # The lists are read by the scripts that source this file.

tool_packages=(cmake ninja-build pkg-config mold antlr4)
header_packages=(nlohmann-json3-dev libcli11-dev)
archive_packages=(
  libantlr4-runtime-dev libncurses-dev libseccomp-dev libssl-dev libsodium-dev libsqlite3-dev
  libc-ares-dev libarchive-dev liblz4-dev liblzma-dev libxxhash-dev libzstd-dev zlib1g-dev
  libnghttp2-dev
  libboost-dev # Only headers, but its files for CMake are those of one architecture.
)
build_packages=(
  "${tool_packages[@]}" "${header_packages[@]}" "${archive_packages[@]}"
  g++ ccache diffutils llvm-dev libsimdjson-dev libcurl4-openssl-dev
)
# The shared libraries that a build needs. These -dev names have no version number, unlike those of
# the libraries' own packages.
run_packages=(libcurl4-openssl-dev libsimdjson-dev libssl-dev)
test_packages=(
  "${build_packages[@]}" catch2 libz3-dev
  git make curl openssl util-linux mount iproute2 socat nodejs strace
  python3 python3-venv python3-pip python3-pytest python3-jsonschema
)
test_packages+=(qemu-system-x86 busybox-static xz-utils zstd e2fsprogs)  # For the guests.
test_packages+=(git-lfs tmux vim-tiny unzip)  # For the tests of git, the terminal and archives.
test_packages+=(mandoc zsh fish file dpkg-dev)  # For the installed files.
# These are large, or are servers that Debian starts. A test whose peer is missing is skipped.
peer_packages=(chromium clickhouse-server neovim pre-commit umoci openssh-client)
peer_packages+=(runc default-jdk-headless ncurses-bin python3-grpcio python3-botocore bind9-dnsutils)
lint_packages=(
  "${test_packages[@]}" clang-format-19 clang-22 clang-tidy-22 shellcheck eslint lua-check
)
bench_packages=("${test_packages[@]}" bubblewrap ripgrep)

install_missing() {
  if ! command -v dpkg-query > /dev/null; then
    echo "This is not Debian, so nothing is installed. Cordon needs the equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]})); then apt_install "${missing[@]}" || return; fi
  # Where the ANTLR generator is older than the runtime, grammar/generator.cmake needs Maven.
  local versions
  versions=$(dpkg-query -W -f '${Version} ' antlr4 libantlr4-runtime-dev 2> /dev/null) || true
  if [[ $versions == 4.[7-9]*' 4.10'* ]] && ! command -v mvn > /dev/null; then apt_install maven; fi
}

# Not in the lists, because Debian's package conflicts with a Node that brings its own npm.
install_npm() { command -v npm > /dev/null || install_missing npm; }

apt_install() {
  local sudo=()
  if ((EUID != 0)); then
    if ! command -v sudo > /dev/null; then
      echo "There is no sudo here. As root, run: apt-get install $*" >&2
      return 1
    fi
    sudo=(sudo)
  fi
  echo "Installing with ${sudo[*]:+sudo }apt-get: $*" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@" > /dev/null
}
