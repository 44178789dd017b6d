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
	write_kubeconfig "$1" "{client-certificate: $PKI/$1.crt, client-key: $PKI/$1.key}"
}

# write_kubeconfig NAME CREDENTIALS writes NAME.kubeconfig.
write_kubeconfig() {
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
  user: $2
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

# subject_of NAME [GROUP...] prints the subject of a user's certificate.
subject_of() {
	local name subject=
	for name; do
		[[ $name =~ ^[[:alnum:]][[:alnum:]@._-]*$ ]] || die "a user or group may only hold letters, digits and @._-, got: $name"
	done
	for name in "${@:2}"; do subject+=/O=$name; done
	echo "$subject/CN=$1"
}

# The files of users have a prefix, so that no name replaces a daemon's credentials.
cmd_cert_user() {
	local subject
	need_cluster
	subject=$(subject_of "$@")
	new_user "cert-user-$1" "$subject"
	echo "$RUN/cert-user-$1.kubeconfig"
}

cmd_exec_user() {
	local file=exec-user-$1 version=client.authentication.k8s.io/v1 subject
	need_cluster
	subject=$(subject_of "$@")
	new_cert "$file" ca "$subject"
	jq -n --arg version "$version" --rawfile cert "$PKI/$file.crt" --rawfile key "$PKI/$file.key" \
		'{apiVersion: $version, kind: "ExecCredential", status: {clientCertificateData: $cert, clientKeyData: $key}}' \
		>"$PKI/$file.json"
	write_kubeconfig "$file" "{exec: {apiVersion: $version, command: /bin/cat, args: [\"$PKI/$file.json\"], interactiveMode: Never}}"
	echo "$RUN/$file.kubeconfig"
}
