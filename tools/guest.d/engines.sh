#!/usr/bin/env bash
# In the guest of tools/engines: overlays the packages in $1 on /usr, starts Docker, and runs the
# rest.
set -euo pipefail
[[ -n ${CORDON_GUEST:-} ]] || { echo "This is for the guest of tools/engines." >&2 && exit 125; }
for path in "$1"/usr/bin/new[ug]idmap; do [[ ! -e $path ]] || chmod u+s "$path"; done
echo user:100000:65536 | tee /etc/subuid > /etc/subgid
mount -t overlay -o "ro,lowerdir=$1/usr:/usr" engines /usr
if [[ -d $1/etc ]]; then cp -r "$1/etc" /; fi
shift
export PATH=/usr/bin:/usr/sbin CORDON_ENGINES=1
ln -sf /proc/mounts /etc/mtab
touch /etc/resolv.conf /etc/hostname
mkdir -p /etc/containers
[[ -e /etc/containers/policy.json ]] || echo '{"default": [{"type": "insecureAcceptAnything"}]}' > /etc/containers/policy.json
printf '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nruntime = "crun"\n' > /etc/containers/containers.conf
echo '+cpu +cpuset +io +memory +pids' > /sys/fs/cgroup/cgroup.subtree_control

# Docker would start its own containerd, but gives up on it if the machine is busy.
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' > /run/containerd.toml
containerd --config /run/containerd.toml > /run/containerd.log 2>&1 &
until [[ -S /run/containerd/containerd.sock ]]; do
  kill -0 $! || { cat /run/containerd.log && exit 125; }
  sleep 1
done
# In the root cgroup, which has no limits of its own, Docker would think that swap cannot be limited.
mkdir /sys/fs/cgroup/dockerd
(
  echo "$BASHPID" > /sys/fs/cgroup/dockerd/cgroup.procs
  exec dockerd --containerd /run/containerd/containerd.sock \
    --bridge none --iptables=false --ip-forward=false --ip-masq=false
) > /run/dockerd.log 2>&1 &
mkdir -p /run/image/{bin,etc}
cp /bin/busybox /run/image/bin/
for name in $(busybox --list); do [[ $name == busybox ]] || ln -s busybox "/run/image/bin/$name"; done
tar -C /run/image -cf /run/busybox.tar .
podman import --quiet --change 'CMD ["sh"]' /run/busybox.tar example.com/busybox > /dev/null
until [[ -S /run/docker.sock ]] && docker version > /dev/null 2>&1; do
  kill -0 $! || { cat /run/dockerd.log && exit 125; }
  sleep 1
done
docker import --change 'CMD ["sh"]' /run/busybox.tar example.com/busybox > /dev/null
"$@"
