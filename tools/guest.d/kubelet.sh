#!/usr/bin/env bash
# In the guest of tools/engines: starts a kubelet with no cluster. It runs the pods in /run/pods, and
# reports on them at 127.0.0.1:10255.
set -euo pipefail
[[ -n ${CORDON_ENGINES:-} ]] || { echo "This is for the guest of tools/engines." >&2 && exit 125; }
mkdir -p /run/pods /etc/cni/net.d /var/lib/kubelet/seccomp
ip link add node type dummy
ip address add 198.51.100.1/24 dev node
ip link set node up
ip route add default dev node
cat > /etc/cni/net.d/pods.conf << 'END'
{"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": {"type": "host-local", "subnet": "192.0.2.0/24"}}
END
cat > /run/cri.toml << 'END'
version = 2
root = "/var/lib/cri"
state = "/run/cri"
grpc.address = "/run/cri.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "example.com/pause:1"
cni.bin_dir = "/usr/lib/cni"
END
cat > /run/kubelet.yaml << 'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/cri.sock
staticPodPath: /run/pods
enableServer: false
address: 127.0.0.1
readOnlyPort: 10255
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
failSwapOn: false
makeIPTablesUtilChains: false
syncFrequency: 10s
END

containerd --config /run/cri.toml > /run/cri.log 2>&1 &
docker import --change 'CMD ["sleep", "9999"]' /run/busybox.tar example.com/pause:1 > /dev/null
docker tag example.com/busybox example.com/busybox:1
docker save example.com/pause:1 example.com/busybox:1 |
  ctr --address /run/cri.sock --connect-timeout 300s --namespace k8s.io images import - > /dev/null
"$CORDON_PEERS/kubelet" --config /run/kubelet.yaml --hostname-override node > /run/kubelet.log 2>&1 &
until curl -sf http://127.0.0.1:10255/pods > /dev/null; do
  kill -0 $! || { tail -n 20 /run/kubelet.log /run/cri.log >&2 && exit 125; }
  sleep 2
done
