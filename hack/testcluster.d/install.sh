# shellcheck shell=bash
# Fetching the programs that the cluster is made of.

cmd_install() {
	[[ ! -e $TOOLS/complete ]] || return 0
	command -v micromamba >/dev/null || die "micromamba is required"
	rm -rf "$TOOLS/conda" "$TOOLS/deb" "$TOOLS/download"
	mkdir -p "$TOOLS/download"
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-upgrade \
		curl iproute2 iptables jq libseccomp2 openssl >/dev/null
	# Daemons are unpacked rather than installed: no service, no system user.
	(
		cd "$TOOLS/download"
		apt-get -qq -o APT::Sandbox::User=root download busybox-static catatonit \
			containerd containernetworking-plugins docker-registry etcd-server runc
		for deb in *.deb; do dpkg-deb -x "$deb" "$TOOLS/deb"; done
	)
	rm -r "$TOOLS/download"
	micromamba create -q -y -p "$TOOLS/conda" -c conda-forge "coredns=$COREDNS_VERSION" \
		"kubernetes-server=$KUBERNETES_VERSION" "kubernetes-client=$KUBERNETES_VERSION"
	touch "$TOOLS/complete"
}
