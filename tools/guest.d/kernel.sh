# shellcheck shell=bash
# Takes the guest's kernel from Debian's package, without installing that.

guest_modules=(
  virtio_mmio virtio_blk virtio_console 9pnet_virtio 9p crc32c_generic ext4 # To boot.
  overlay nft_redir nft_chain_nat nft_log nfnetlink_log                     # For Cordon.
  veth dummy                                                                # For test networks.
)

# copy_module PACKAGE_TREE FOLDER NAME: copies a module after those it needs, and lists it in `order`.
copy_module() {
  local file needed
  [[ -e $2/$3.ko ]] && return
  file=$(find "$1" -name "${3//[-_]/[-_]}.ko*" -print -quit)
  [[ -n $file ]] || return 0 # It is built in.
  xz -dcf "$file" > "$2/$3.ko"
  for needed in $(grep -aoP '(?<=\x00depends=)[^\x00]*' "$2/$3.ko" | tr ,- ' _'); do
    copy_module "$1" "$2" "$needed"
  done
  echo "$3" >> "$2/order"
}

# copy_modules PACKAGE_TREE FOLDER
copy_modules() {
  local module
  for module in "${guest_modules[@]}"; do copy_module "$1" "$2" "$module"; done
}

# fetch_kernel FOLDER: makes FOLDER, whole or not at all, with `vmlinux` and `modules`.
fetch_kernel() (
  mkdir -p "$(dirname "$1")"
  staging=$(mktemp -d "$1.XXXXXX")
  trap 'rm -rf "$staging"' EXIT
  cd "$staging" || exit
  package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
  echo "Downloading ${package:-linux-image-amd64} for the guest" >&2
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" ||
    die "cannot download Debian's kernel; try apt-get update"
  dpkg-deb -x ./*.deb package
  mkdir -p kernel/modules
  copy_modules package kernel/modules
  # The guest would take many seconds to unpack the kernel itself.
  image=$(echo package/boot/vmlinuz-*)
  offset=$(LC_ALL=C grep -aboP '\xfd7zXZ\x00' "$image" | awk -F: 'NR == 1 { print $1 }')
  xz -dc --single-stream < <(tail -c "+$((offset + 1))" "$image") > kernel/vmlinux
  mv -T kernel "$1" 2> /dev/null || [[ -d $1 ]] # Another guest may have been faster.
)
