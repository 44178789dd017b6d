# shellcheck shell=bash
# Certificates and kubeconfigs.

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$PKI/$1.key"; }

new_ca() {
	new_key "$1"
	openssl req -x509 -key "$PKI/$1.key" -subj "/CN=testcluster-$1" -days 365 -out "$PKI/$1.crt"
}

# new_cert NAME CA SUBJECT [ALT_NAMES] issues a client and server certificate.
new_cert() {
	new_key "$1"
	openssl req -x509 -key "$PKI/$1.key" -CA "$PKI/$2.crt" -CAkey "$PKI/$2.key" \
		-subj "$3" -days 365 -out "$PKI/$1.crt" \
		-addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=clientAuth,serverAuth \
		${4:+-addext "subjectAltName=$4"} 2>>"$LOG/openssl.log"
}

# new_user NAME SUBJECT [ALT_NAMES] writes a certificate and NAME.kubeconfig.
new_user() {
	new_cert "$1" ca "${@:2}"
	cat >"$RUN/$1.kubeconfig" <<EOF
apiVersion: v1
kind: Config
current-context: testcluster
contexts: [{name: testcluster, context: {cluster: testcluster, user: $1}}]
clusters:
- name: testcluster
  cluster: {server: "https://$CP_IP:6443", certificate-authority: $PKI/ca.crt}
users:
- name: $1
  user: {client-certificate: $PKI/$1.crt, client-key: $PKI/$1.key}
EOF
}

create_credentials() {
	local node
	mkdir -m 700 "$PKI"
	new_ca ca
	new_ca front-proxy-ca
	new_key service-account
	new_cert front-proxy front-proxy-ca /CN=front-proxy
	new_cert apiserver ca /O=system:masters/CN=kube-apiserver \
		"IP:$CP_IP,IP:$SERVICE_NET.0.1,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
	new_user admin /O=system:masters/CN=admin
	new_user controller-manager /CN=system:kube-controller-manager
	new_user scheduler /CN=system:kube-scheduler
	new_user proxy /CN=system:kube-proxy
	new_user coredns /CN=coredns
	for node in $(nodes); do
		new_user "$node" "/O=system:nodes/CN=system:node:$node" "IP:$(node_ip "$node"),DNS:$node"
	done
}
