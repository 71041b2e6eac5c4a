#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts its root and the host's /usr, and hands over.
set -e
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
while read -r module; do
  if [ "$module" = brd ]; then set -- rd_nr=1 rd_size=262144; else set --; fi
  insmod "/modules/$module.ko" "$@"
done < /modules/order
mount -t ext4 -o noinit_itable /dev/vda /root
# Without the cache, 9p makes a new inode for each look-up, and Landlock's rules are tied to inodes.
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 usr /root/usr
# Swap is in memory, because a cgroup at its limit is killed if its swap disk is slow.
mkswap /dev/ram0 > /dev/null
swapon /dev/ram0
mount --move /dev /root/dev
mount --move /proc /root/proc
# shellcheck disable=SC2154  # From the kernel's command line.
if [ "$guest_mode" = systemd ]; then
  exec switch_root /root /usr/lib/systemd/systemd --unit=guest.service
fi

mkdir /root/dev/pts /root/dev/shm
mount -t devpts -o ptmxmode=666 devpts /root/dev/pts
mount -t tmpfs shm /root/dev/shm
ln -s /proc/self/fd /root/dev/fd
ln -s fd/0 /root/dev/stdin
ln -s fd/1 /root/dev/stdout
ln -s fd/2 /root/dev/stderr
mount -t sysfs sys /root/sys
if [ "$guest_mode" = v1 ]; then
  mount -t tmpfs -o mode=755 cgroup /root/sys/fs/cgroup
  for controllers in memory cpu,cpuacct pids blkio; do
    mkdir "/root/sys/fs/cgroup/$controllers"
    mount -t cgroup -o "$controllers" cgroup "/root/sys/fs/cgroup/$controllers" ||
      echo "echo 'SKIPPED: Linux $(uname -r) has no $controllers in cgroup v1'; exit 77" > /root/guest/command
  done
else
  mount -t cgroup2 -o nsdelegate cgroup2 /root/sys/fs/cgroup
fi
ip link set lo up
exec switch_root /root /bin/bash /guest/run.sh
