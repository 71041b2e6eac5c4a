# shellcheck shell=bash
# Takes the guest's kernel from the distribution's packages, without installing them.

guest_modules=(
  virtio_mmio virtio_blk virtio_console 9pnet_virtio 9p crc32c_generic ext4 # To boot.
  brd                                                                       # For swap.
  overlay nft_redir nft_chain_nat nft_log nfnetlink_log                     # For Cordon.
  veth dummy                                                                # For test networks.
)

# decompress FILE: prints FILE, decompressed if it is xz or zstd.
decompress() {
  case $(od -An -tx1 -N2 "$1") in
    ' fd 37') xz -dc "$1" ;;
    ' 28 b5') zstd -qdc "$1" ;;
    *) cat "$1" ;;
  esac
}

# copy_module PACKAGE_TREE FOLDER NAME: copies a module after those it needs, and lists it in `order`.
copy_module() {
  local file needed
  [[ -e $2/$3.ko ]] && return
  file=$(find "$1" -name "${3//[-_]/[-_]}.ko*" -print -quit)
  [[ -n $file ]] || return 0 # It is built in.
  decompress "$file" > "$2/$3.ko"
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

# kernel_packages NAME: prints the package, and those that hold its kernel and modules.
kernel_packages() {
  local part
  echo "$1"
  for part in $(apt-cache depends "$1" | awk '$1 == "Depends:" && $2 ~ /^linux-(image|binary|modules)-/ { print $2 }'); do
    # Ubuntu's modules depend on the kernel in turn.
    if [[ $part == linux-image-* ]]; then kernel_packages "$part"; else echo "$part"; fi
  done
}

# unpack_kernel BZIMAGE: prints its vmlinux, which the guest would take many seconds to unpack.
unpack_kernel() {
  local sectors offset length
  sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
  read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
  # The last four bytes are the unpacked size.
  dd if="$1" of=payload bs=1M iflag=skip_bytes,count_bytes status=none \
    skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4))
  decompress payload
}

# fetch_kernel FOLDER: makes FOLDER, whole or not at all, with `vmlinux` and `modules`.
fetch_kernel() (
  mkdir -p "$(dirname "$1")"
  staging=$(mktemp -d "$1.XXXXXX")
  trap 'rm -rf "$staging"' EXIT
  cd "$staging" || exit
  package=linux-image-amd64
  if grep -qE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then package=linux-image-virtual; fi
  mapfile -t parts < <(kernel_packages "$package")
  echo "Downloading ${parts[*]} for the guest" >&2
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${parts[@]}" ||
    die "cannot download the distribution's kernel; try apt-get update"
  for part in ./*.deb; do dpkg-deb -x "$part" package; done
  mkdir -p kernel/modules
  copy_modules package kernel/modules
  unpack_kernel "$(find package -type f -name 'vmlinuz*' -print -quit)" > kernel/vmlinux
  mv -T kernel "$1" 2> /dev/null || [[ -d $1 ]] # Another guest may have been faster.
)
