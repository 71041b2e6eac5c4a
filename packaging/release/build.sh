#!/usr/bin/env bash
# Builds one architecture's tarball and package into /dist. tools/release runs this in a new root of
# Debian 13, which it changes freely.
#
# The programs are static, so they run whatever C library the host has. Debian has no archive of
# simdjson, and its archive of libcurl needs Kerberos, which has none. Those two are built from
# Debian's source packages, with Debian's security patches.
set -euo pipefail
umask 022
cd /src
source tools/packages.sh

architecture=$1
case $architecture in
  x86_64) debian=amd64 ;;
  aarch64) debian=arm64 ;;
esac
triplet=$architecture-linux-gnu
prefix=/opt/static
settings=(-G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON
  "-DCMAKE_C_COMPILER=$triplet-gcc" "-DCMAKE_CXX_COMPILER=$triplet-g++")
tools=("g++-${triplet/_/-}" dpkg-dev file)
if [[ $debian != "$(dpkg --print-architecture)" ]]; then
  dpkg --add-architecture "$debian"
  tools+=(qemu-user)
  settings+=(-DCMAKE_SYSTEM_NAME=Linux "-DCMAKE_SYSTEM_PROCESSOR=$architecture"
    "-DCMAKE_CROSSCOMPILING_EMULATOR=/usr/bin/qemu-$architecture")
fi
export PKG_CONFIG_LIBDIR=/usr/lib/$triplet/pkgconfig:/usr/share/pkgconfig

# build_source SOURCE_PACKAGE PACKAGE_THAT_IT_REPLACES CMAKE_OPTION...
build_source() {
  apt-get source -qq -o APT::Sandbox::User=root "$1" > /dev/null
  cmake -S "$1"-*/ -B "build-$1" "${settings[@]}" -Wno-dev --no-warn-unused-cli -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_INSTALL_PREFIX=$prefix -DCMAKE_INSTALL_LIBDIR=lib "${@:3}" > /dev/null
  cmake --build "build-$1" --target install > /dev/null
  install -D -m 644 "$1"-*/debian/copyright "/usr/share/doc/$2/copyright"
}

prepare() (
  sed -n 's/^deb /deb-src /p' /etc/apt/sources.list > /etc/apt/sources.list.d/sources.list
  install_missing "${tool_packages[@]}" "${header_packages[@]}" "${tools[@]}" \
    "${archive_packages[@]/%/:$debian}"
  cd "$(mktemp -d)"
  # Installing it would bring all of LLVM, which only one architecture at a time can have.
  llvm=$(apt-cache depends llvm-dev | grep -oE 'llvm-[0-9]+-dev')
  apt-get download -qq -o APT::Sandbox::User=root "$llvm:$debian"
  dpkg-deb -x "$llvm"_*.deb /
  build_source simdjson libsimdjson-dev
  # Names go to c-ares, as a static program cannot use the host's name service modules.
  build_source curl libcurl4-openssl-dev -DCMAKE_UNITY_BUILD=ON -DHTTP_ONLY=ON -DENABLE_ARES=ON \
    -DCURL_USE_OPENSSL=ON -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none \
    -DBUILD_{CURL_EXE,EXAMPLES,LIBCURL_DOCS,MISC_DOCS,TESTING}=OFF -DENABLE_CURL_MANUAL=OFF \
    -DCURL_{BROTLI,USE_LIBPSL,USE_LIBSSH2,ZLIB,ZSTD}=OFF -DUSE_{LIBIDN2,NGHTTP2}=OFF \
    -DCURL_DISABLE_{ALTSVC,COOKIES,DOH,HSTS,MIME,NETRC,NTLM,OPENSSL_AUTO_LOAD_CONFIG,WEBSOCKETS}=ON
)
[[ -f $prefix/lib/libcurl.a ]] || prepare

cmake -S . -B /build "${settings[@]}" -DCORDON_STATIC=ON \
  "-DCMAKE_PREFIX_PATH=$prefix;$(echo /usr/lib/llvm-*)" "-DCPACK_DEBIAN_PACKAGE_ARCHITECTURE=$debian"
# mold writes over an earlier program, and leaves its bytes in the relocations that it does not use.
rm -f /build/cordon /build/libexec/cordon/*
cmake --build /build --parallel "$(nproc)" --target cordon
if file /build/cordon /build/libexec/cordon/* | grep 'dynamically linked'; then
  echo "These programs are not static." >&2
  exit 1
fi

stage=$(mktemp -d)
cpack --config /build/CPackConfig.cmake -B "$stage" > /dev/null
mv "$stage"/cordon_*.deb /dist

name=cordon-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' /build/CMakeCache.txt)-linux-$architecture
DESTDIR=$stage cmake --install /build --component runtime --strip --prefix /usr/local > /dev/null
mv "$stage/usr/local" "$stage/$name"
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
  -c "$name" | gzip -9n > "/dist/$name.tar.gz"
