# shellcheck shell=bash
# Making images and getting them into the cluster.

# Writes a one-layer image in "docker save" format. It has no default command
# unless one is given after TAR.
cmd_make_image() (
	local ref=$1 root=$2 archive=$3 work digest
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	tar -C "$root" --sort=name --owner=0 --group=0 --numeric-owner -cf "$work/layer.tar" .
	digest=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)
	jq -n --arg layer "sha256:$digest" --arg user "${TESTCLUSTER_IMAGE_USER:-}" '{
		os: "linux", architecture: "amd64", rootfs: {type: "layers", diff_ids: [$layer]},
		config: {Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], Cmd: $ARGS.positional, User: $user}
	}' --args -- "${@:4}" >"$work/config.json"
	jq -n --arg ref "$ref" '[{Config: "config.json", RepoTags: [$ref], Layers: ["layer.tar"]}]' \
		>"$work/manifest.json"
	tar -C "$work" -cf "$archive" manifest.json config.json layer.tar
)

create_base_images() {
	local root=$RUN/rootfs applet
	install -D "$TOOLS/deb/usr/bin/catatonit" "$root/pause/pause"
	cmd_make_image "$PAUSE_IMAGE" "$root/pause" "$RUN/pause.tar" /pause -P

	install -D "$BUSYBOX" "$root/busybox/bin/busybox"
	for applet in $("$BUSYBOX" --list); do
		[[ $applet == busybox ]] || ln -s busybox "$root/busybox/bin/$applet"
	done
	install -d -m 1777 "$root/busybox/tmp"
	# With these links, mounting the machine's /usr makes its programs runnable.
	ln -s usr/lib "$root/busybox/lib"
	ln -s usr/lib64 "$root/busybox/lib64"
	cmd_make_image "$BUSYBOX_IMAGE" "$root/busybox" "$RUN/busybox.tar" /bin/sh
}

cmd_import_image() {
	local node
	need_cluster
	for node in $(nodes); do
		inside "$node" ctr -n k8s.io images import - <"$1"
	done
}

# Pushes through a scratch containerd namespace on node1, which is emptied
# afterwards so that node1, too, really has to pull the image.
cmd_push_image() {
	local ctr=(inside node1 ctr -n "push-$$") images status=0
	need_cluster
	"${ctr[@]}" images import --no-unpack - <"$1"
	mapfile -t images < <("${ctr[@]}" images list -q)
	((${#images[@]} > 0)) || die "$1 holds no tagged image"
	"${ctr[@]}" images push --plain-http "$REGISTRY/$2" "${images[0]}" >/dev/null || status=$?
	"${ctr[@]}" images remove --sync "${images[@]}" >/dev/null
	((status == 0)) && echo "$REGISTRY/$2"
}
