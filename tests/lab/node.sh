# shellcheck shell=bash
# The lab's one node: containerd, kubelet, Services, DNS, images and volumes.

: "${lab:?source common.sh first}" "${lab_tools:?}" "${netns:?}" "${node_ip:?}" "${pod_cidr:?}"

containerd_client=(ctr --address "$lab/containerd.sock" --namespace k8s.io)

# One for version 2 of control groups, and one per controller for version 1.
cgroup_hierarchies() {
  findmnt -rn -t cgroup,cgroup2 -o TARGET
}

# A kubelet removes the pods' groups that it does not know, so each lab has a root of its own.
make_cgroup() {
  local hierarchy setting controllers=/sys/fs/cgroup/cgroup.controllers
  # Version 2 gives a group only the controllers that its parent passes on.
  [[ ! -f $controllers ]] || sed -E 's/\w+/+&/g' "$controllers" >/sys/fs/cgroup/cgroup.subtree_control
  for hierarchy in $(cgroup_hierarchies); do
    mkdir -p "$hierarchy/$netns"
    # Version 1 starts a group with no CPU and no memory node.
    for setting in cpuset.cpus cpuset.mems; do
      [[ ! -f $hierarchy/$setting ]] || cat "$hierarchy/$setting" >"$hierarchy/$netns/$setting"
    done
  done
}

remove_cgroup() {
  local hierarchy
  for hierarchy in $(cgroup_hierarchies); do
    [[ ! -d $hierarchy/$netns ]] || find "$hierarchy/$netns" -depth -type d -delete || return
  done
}

start_containerd() {
  mkdir -p "$lab/cni"
  cat >"$lab/cni/10-lab.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0",
  "isGateway": true, "hairpinMode": true, "ipam": {"type": "host-local", "dataDir": "$lab/memory/ipam",
  "ranges": [[{"subnet": "$pod_cidr"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >"$lab/containerd.toml" <<TOML
version = 2
root = "$lab/memory/containerd"
state = "$lab/memory/containerd-state"
grpc.address = "$lab/containerd.sock"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:lab"
restrict_oom_score_adj = true
netns_mounts_under_state_dir = true
cni = {bin_dir = "$lab_tools/debian/usr/lib/cni", conf_dir = "$lab/cni"}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.Root = "$lab/memory/runc"
TOML
  start containerd containerd --config "$lab/containerd.toml"
  await containerd "${containerd_client[@]}" version
  mkdir -p "$lab/pause/bin"
  cp "$lab_tools/debian/bin/busybox" "$lab/pause/bin/"
  image localhost/pause:lab "$lab/pause" \
    /bin/busybox sh -c 'trap exit TERM; /bin/busybox sleep inf & wait'
}

start_kubelet() {
  # No disk eviction or image collection: a collected image cannot be pulled again.
  cat >"$lab/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$lab/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupRoot: /$netns
failSwapOn: false
resolvConf: ""
clusterDNS: [$node_ip]
clusterDomain: cluster.local
podLogsDir: $lab/pod-logs
volumePluginDir: $lab/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
maxPods: 250
kubeAPIQPS: 1000
kubeAPIBurst: 1000
registryPullQPS: 0
serializeImagePulls: false
YAML
  start kubelet kubelet --config "$lab/kubelet.yaml" --kubeconfig "$KUBECONFIG" \
    --root-dir "$lab/kubelet" --cert-dir "$lab/kubelet-pki" \
    --hostname-override lab --node-ip "$node_ip" --housekeeping-interval 1m
}

start_node() {
  make_cgroup
  start_containerd
  start_kubelet
  start scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --kube-api-qps 1000 --kube-api-burst 1000
  start proxy kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override lab \
    --cluster-cidr "$pod_cidr" --conntrack-max-per-core 0 --iptables-min-sync-period 100ms
  cat >"$lab/Corefile" <<CONF
cluster.local {
  bind $node_ip
  kubernetes {
    kubeconfig $KUBECONFIG lab
  }
}
CONF
  start dns coredns -conf "$lab/Corefile"
  await "the node" inside kubectl wait --for=condition=Ready node/lab --timeout=1s
}

# Containers have networks of their own, so they are found by their control groups.
end_containers() {
  local group
  group=$(cgroup_hierarchies | head -n1)/$netns
  if [[ -d $group ]]; then
    find "$group" -name cgroup.procs -print0 | xargs -0 cat | xargs -r kill -KILL || true
  fi
  remove_cgroup
}

# containerd keeps them outside the lab's folder.
remove_shim_sockets() {
  find "$lab"/memory/containerd-state -maxdepth 4 -name address -print0 2>/dev/null |
    xargs -0r sed 's|^unix://||' | xargs -r rm -f || true
}

load() {
  (($# == 1)) || fail "usage: kube-lab load ARCHIVE"
  "${containerd_client[@]}" images import "$1" >/dev/null
}

image() {
  (($# >= 2)) || fail "usage: kube-lab image NAME ROOTFS ARGV..."
  local name=$1 rootfs=$2 work
  shift 2
  work=$(mktemp -d -p "$lab")
  tar -C "$rootfs" -cf "$work/layer.tar" .
  python3 - "$work" "$name" "$(dpkg --print-architecture)" "$@" <<'PYTHON'
import hashlib, json, pathlib, sys

work, name, architecture, *entrypoint = sys.argv[1:]
work = pathlib.Path(work)
digest = hashlib.sha256((work / "layer.tar").read_bytes()).hexdigest()
(work / "config.json").write_text(json.dumps({
    "architecture": architecture, "os": "linux",
    "config": {"Entrypoint": entrypoint, "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]},
    "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}))
(work / "manifest.json").write_text(json.dumps(
    [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]))
PYTHON
  tar -C "$work" -c . | load -
  rm -rf "$work"
}

# `local`, not `hostPath`, so that kubelet applies a pod's fsGroup as it does to a real disk.
volume() {
  (($# == 1)) || fail "usage: kube-lab volume NAME"
  mkdir -p "$lab/volumes/$1"
  inside kubectl apply -f - >/dev/null <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: "$1"}
spec:
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: "$lab/volumes/$1"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [lab]}]
YAML
}
