# shellcheck shell=bash
# A default StorageClass with a pool of volumes, and one small volume that can be filled.

readonly VOLUME_COUNT=32 SMALL_VOLUME=$RUN/volumes/small

# The hosts see only what was mounted before they started.
mount_small_volume() {
	mkdir -p "$SMALL_VOLUME"
	mount -t tmpfs -o size=64m,mode=777 "$ID" "$SMALL_VOLUME"
}

unmount_small_volume() { ! mountpoint -q "$SMALL_VOLUME" || umount --lazy "$SMALL_VOLUME"; }

# Each volume is a folder that all nodes see, so any access mode works. Anybody
# may write to it, as Kubernetes applies no fsGroup to a hostPath. Its capacity
# is not enforced, and it serves one claim in the life of the cluster.
create_storage() {
	local n
	{
		cat <<EOF
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: pool
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: small}
spec:
  storageClassName: small
  capacity: {storage: 64Mi}
  accessModes: [ReadWriteOnce, ReadWriteMany]
  hostPath: {path: $SMALL_VOLUME, type: Directory}
EOF
		for ((n = 1; n <= VOLUME_COUNT; n++)); do
			install -d -m 777 "$RUN/volumes/pool-$n"
			cat <<EOF
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pool-$n}
spec:
  storageClassName: pool
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce, ReadOnlyMany, ReadWriteMany]
  hostPath: {path: $RUN/volumes/pool-$n, type: Directory}
EOF
		done
	} | kube create --validate=false -f - >/dev/null
}

storage_usable() { kube get persistentvolumes -o json | jq -e 'all(.items[]; .status.phase == "Available")'; }
