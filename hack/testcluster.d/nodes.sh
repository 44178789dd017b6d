# shellcheck shell=bash
# The daemons of a node, and the commands that act on one.

# mount_node gives this node its own /run, /var/lib, /var/log and cgroup tree.
mount_node() {
	local home=$RUN/$HOSTNAME controllers setting
	mkdir -p "$home/lib" "$home/log" "$home/sysctl"
	mount -t tmpfs -o mode=755 tmpfs /run
	mount --bind "$home/lib" /var/lib
	mount --bind "$home/log" /var/log
	umount --recursive /sys
	mount -t sysfs sysfs /sys
	mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
	while read -r controllers _; do
		mkdir "/sys/fs/cgroup/${controllers#name=}"
		mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
	done <<<"$(v1_cgroups)"
	# The kubelet would write these machine-wide settings. Show it files that
	# already hold the values it wants, and leave the real ones alone.
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		echo "${setting#*=}" >"$home/sysctl/$(basename "${setting%=*}")"
		mount --bind "$home/sysctl/$(basename "${setting%=*}")" "/proc/sys/${setting%=*}"
	done
	# Shared within this node only: the tie to the outer mounts is already cut.
	mount --make-rshared /
}

configure_node() {
	local home=$RUN/$HOSTNAME oom_score
	# Lowering OOM scores and raising limits need CAP_SYS_RESOURCE, which
	# sandboxes often withhold. Every daemon keeps what it inherited.
	oom_score=$(</proc/self/oom_score_adj)
	mkdir -p "$home/cni" "$home/registries/$REGISTRY"
	cat >"$home/registries/$REGISTRY/hosts.toml" <<EOF
server = "http://$REGISTRY"
[host."http://$REGISTRY"]
EOF
	cat >"$home/cni/10-pods.conflist" <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$(pod_cidr "$HOSTNAME")", "dataDir": "/run/cni-ipam"}
}]}
EOF
	cat >"$home/containerd.toml" <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$TOOLS/deb/usr/lib/cni"
conf_dir = "$home/cni"
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "$home/registries"
EOF
	# Disk eviction and image collection are off: the disk is the machine's,
	# and imported images could not be pulled again.
	cat >"$home/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: $PKI/ca.crt}}
tlsCertFile: $PKI/$HOSTNAME.crt
tlsPrivateKeyFile: $PKI/$HOSTNAME.key
clusterDNS: [$CP_IP]
clusterDomain: cluster.local
cgroupDriver: cgroupfs
failSwapOn: false
nodeLeaseDurationSeconds: 16 # renewed every 4 s
protectKernelDefaults: true
oomScoreAdj: $oom_score
maxOpenFiles: $(ulimit -Hn)
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
EOF
	# maxPerCore 0 keeps kube-proxy from resizing the machine's conntrack table.
	cat >"$home/kube-proxy.yaml" <<EOF
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $RUN/proxy.kubeconfig}
mode: iptables
clusterCIDR: $POD_CIDR
conntrack: {maxPerCore: 0}
oomScoreAdj: $oom_score
EOF
}

boot_node() {
	local home=$RUN/$HOSTNAME
	mount_node
	configure_node
	# Both settings belong to this network namespace.
	echo 1 >/proc/sys/net/ipv4/ip_forward
	echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
	daemon containerd --config "$home/containerd.toml"
	await containerd ctr version
	ctr -n k8s.io images import "$RUN/pause.tar"
	ctr -n k8s.io images import "$RUN/busybox.tar"
	daemon kubelet --config "$home/kubelet.yaml" --kubeconfig "$RUN/$HOSTNAME.kubeconfig" \
		--node-ip "$(node_ip "$HOSTNAME")"
	daemon kube-proxy --config "$home/kube-proxy.yaml"
}

# node_usable NODE succeeds once the node runs pods and routes Services.
node_usable() {
	inside "$1" curl -fsS --max-time 2 http://127.0.0.1:10248/healthz &&
		inside "$1" curl -fsS --max-time 2 --cacert "$PKI/ca.crt" "https://$SERVICE_NET.0.1/readyz" &&
		kube get node "$1" -o json | jq -e '
			any(.status.conditions[]; .type == "Ready" and .status == "True") and
			all(.spec.taints[]?; .key | test("/(not-ready|unreachable)$") | not)'
}

cmd_cut_node() {
	need_cluster
	need_node "$1"
	ip -n "$ID-cp" link set "node$1" down
}

# Pods' packets are forwarded by their node, so a rule for its own leaves them alone.
cmd_reconnect_node() {
	local mute=(OUTPUT --destination "$CP_IP" --protocol tcp --dport 6443 --jump DROP)
	need_cluster
	need_node "$1"
	is_up "node$1" || die "node$1 is not running; use start-node"
	[[ ${2:-pods} == pods ]] || die "expected nothing or \"pods\" after the node, got: $2"
	inside "node$1" iptables --wait --delete "${mute[@]}" 2>/dev/null || :
	[[ -z ${2:-} ]] || inside "node$1" iptables --wait --insert "${mute[@]}"
	ip -n "$ID-cp" link set "node$1" up
	[[ -n ${2:-} ]] || await "node$1" node_usable "node$1"
}

cmd_kill_node() {
	cmd_cut_node "$1"
	stop_host "node$1"
}

cmd_start_node() {
	need_cluster
	need_node "$1"
	is_down "node$1" || die "node$1 is already running"
	ip -n "$ID-cp" link set "node$1" up
	start_host "node$1"
	await "node$1" node_usable "node$1"
}

cmd_node_exec() {
	need_node "$1"
	inside "node$1" "${@:2}"
}

# The scheduler and the kubelet account for these resources as for real ones,
# but containers get no devices.
cmd_advertise() {
	local node=node$1 pair patch
	need_cluster
	need_node "$1"
	for pair in "${@:2}"; do
		[[ $pair =~ ^[^=]+/[^=]+=[0-9]+$ ]] || die "expected DOMAIN/NAME=COUNT, got: $pair"
	done
	patch=$(jq -n '$ARGS.positional | map(split("=") | {(.[0]): .[1]}) | add |
		{status: {capacity: ., allocatable: .}}' --args "${@:2}")
	kube patch node "$node" --subresource status --type merge --patch "$patch" >/dev/null
}
