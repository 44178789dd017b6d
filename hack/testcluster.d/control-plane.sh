# shellcheck shell=bash
# The daemons of the control plane host.

readonly READY_URL=https://$CP_IP:6443/readyz

boot_control_plane() {
	local home=$RUN/cp
	cat >"$home/registry.yaml" <<EOF
version: 0.1
storage: {filesystem: {rootdirectory: $home/registry}}
http: {addr: "$REGISTRY"}
EOF
	# No forwarding: names outside the cluster do not exist.
	cat >"$home/Corefile" <<EOF
cluster.local in-addr.arpa {
	bind $CP_IP
	errors
	kubernetes {
		kubeconfig $RUN/coredns.kubeconfig testcluster
		pods insecure
	}
}
. {
	bind $CP_IP
	template ANY ANY {
		rcode NXDOMAIN
	}
}
EOF
	daemon docker-registry serve "$home/registry.yaml"
	daemon etcd --data-dir "$home/etcd" --logger zap --listen-peer-urls http://127.0.0.1:2380 \
		--listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
	# Aggregator routing sends webhook calls straight to pods, as this host has
	# no kube-proxy. Owner references are checked, as on the strictest clusters.
	lasting_daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 \
		--bind-address "$CP_IP" --advertise-address "$CP_IP" \
		--service-cluster-ip-range "$SERVICE_CIDR" --enable-aggregator-routing \
		--authorization-mode Node,RBAC --allow-privileged \
		--enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
		--client-ca-file "$PKI/ca.crt" \
		--tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
		--kubelet-client-certificate "$PKI/apiserver.crt" --kubelet-client-key "$PKI/apiserver.key" \
		--kubelet-certificate-authority "$PKI/ca.crt" --kubelet-preferred-address-types InternalIP \
		--service-account-issuer https://kubernetes.default.svc.cluster.local \
		--service-account-key-file "$PKI/service-account.key" \
		--service-account-signing-key-file "$PKI/service-account.key" \
		--proxy-client-cert-file "$PKI/front-proxy.crt" --proxy-client-key-file "$PKI/front-proxy.key" \
		--requestheader-client-ca-file "$PKI/front-proxy-ca.crt" --requestheader-allowed-names front-proxy \
		--requestheader-username-headers X-Remote-User --requestheader-group-headers X-Remote-Group \
		--requestheader-extra-headers-prefix X-Remote-Extra-
	await "the API server" curl -fsS --max-time 5 --cacert "$PKI/ca.crt" "$READY_URL"
	kubectl --kubeconfig "$RUN/admin.kubeconfig" --cache-dir "$RUN/kubectl-cache" \
		create --validate=false -f - <<EOF
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: coredns}
rules:
- {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coredns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: coredns}]
EOF
	# A node is unreachable after six missed heartbeats; see nodeLeaseDurationSeconds.
	daemon kube-controller-manager --kubeconfig "$RUN/controller-manager.kubeconfig" \
		--leader-elect=false --secure-port 0 --use-service-account-credentials \
		--root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/service-account.key" \
		--cluster-signing-cert-file "$PKI/ca.crt" --cluster-signing-key-file "$PKI/ca.key" \
		--node-monitor-grace-period 25s --node-monitor-period 2s \
		--flex-volume-plugin-dir "$home/volume-plugins"
	daemon kube-scheduler --kubeconfig "$RUN/scheduler.kubeconfig" --leader-elect=false --secure-port 0
	daemon coredns -conf "$home/Corefile"
}

cmd_restart_apiserver() {
	local pid
	need_cluster
	pid=$(<"$RUN/cp/kube-apiserver.pid")
	# shellcheck disable=SC2016 # the inner shell expands it
	inside cp bash -c 'kill -KILL "$0"' "$pid"
	await "the API server to end" inside cp test ! -e "/proc/$pid"
	await "the API server" inside cp curl -fsS --max-time 5 --cacert "$PKI/ca.crt" "$READY_URL"
}
