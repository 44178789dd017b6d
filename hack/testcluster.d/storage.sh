# shellcheck shell=bash
# A default StorageClass with a pool of volumes.

readonly VOLUME_COUNT=32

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
