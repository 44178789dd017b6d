# shellcheck shell=bash
# The bridge, addresses and routes that join the hosts.

add_netns() {
	ip netns add "$ID-$1"
	ip -n "$ID-$1" link set lo up
}

create_network() {
	local node peer
	add_netns cp
	ip -n "$ID-cp" link add br0 type bridge
	ip -n "$ID-cp" address add "$CP_IP/24" dev br0
	ip -n "$ID-cp" link set br0 up
	for node in $(nodes); do
		add_netns "$node"
		ip -n "$ID-cp" link add "$node" type veth peer name eth0 netns "$ID-$node"
		ip -n "$ID-cp" link set "$node" master br0 up
		ip -n "$ID-cp" route add "$(pod_cidr "$node")" via "$(node_ip "$node")"
		ip -n "$ID-$node" address add "$(node_ip "$node")/24" dev eth0
		ip -n "$ID-$node" link set eth0 up
		# Service addresses need some route before kube-proxy can rewrite them.
		ip -n "$ID-$node" route add "$SERVICE_CIDR" dev eth0
		for peer in $(nodes); do
			[[ $peer == "$node" ]] ||
				ip -n "$ID-$node" route add "$(pod_cidr "$peer")" via "$(node_ip "$peer")"
		done
	done
	# Commands run by "exec" reach Services through node1's kube-proxy.
	ip -n "$ID-cp" route add "$SERVICE_CIDR" via "$(node_ip node1)"
	echo "nameserver $CP_IP" >"$RUN/resolv.conf"
}

# filter_port ACTION PORT adds or deletes a rule in every node's network, which outlives a killed node.
filter_port() {
	local node
	need_cluster
	[[ $2 =~ ^[0-9]{1,5}$ ]] || die "expected a port, got: $2"
	for node in $(nodes); do
		ip netns exec "$ID-$node" env PATH="$HOST_PATH" iptables --wait --table mangle "$1" FORWARD \
			--protocol tcp --dport "$2" --jump DROP
	done
}

cmd_cut_port() { filter_port --insert "$1"; }
cmd_reconnect_port() { filter_port --delete "$1"; }
