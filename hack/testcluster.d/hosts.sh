# shellcheck shell=bash
# Hosts: sets of namespaces, each with an init process of its own.

# started_at PID prints a live process's start time. Together with the pid it
# identifies the process even after the pid has been reused.
started_at() {
	local stat fields
	{ read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
	read -ra fields <<<"${stat##*) }"
	[[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

# init_pid HOST prints the pid of the host's init, and fails if the host is down.
init_pid() {
	local pid start
	{ read -r pid start <"$RUN/$1/init.pid"; } 2>/dev/null || return 1
	[[ $(started_at "$pid") == "$start" ]] && echo "$pid"
}

is_up() { init_pid "$1" >/dev/null; }
is_down() { ! is_up "$1"; }
need_cluster() { is_up cp || die "the cluster is not up"; }
need_node() { [[ $1 == [1-9] && -d $RUN/node$1 ]] || die "no such node: $1"; }
nodes() { find "$RUN" -maxdepth 1 -name 'node[1-9]' -printf '%f\n' | sort; }
node_ip() { echo "$HOST_NET.1${1#node}"; }
pod_cidr() { echo "$POD_NET.${1#node}.0/24"; }

# inside HOST CMD... runs CMD in all of the host's namespaces.
inside() {
	local pid
	pid=$(init_pid "$1") || die "$1 is not running"
	nsenter --target "$pid" --all env -i PATH="$HOST_PATH" "${@:2}"
}

kube() {
	ip netns exec "$ID-cp" env -i "$TOOLS/conda/bin/kubectl" --kubeconfig "$RUN/admin.kubeconfig" \
		--cache-dir "$RUN/kubectl-cache" --request-timeout 10s "$@"
}

# v1_cgroups prints "CONTROLLERS PATH" for each cgroup v1 hierarchy of the caller.
v1_cgroups() { awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup; }

# join_cgroups HOST moves this shell into new cgroups below its current ones,
# so that limits placed on the caller also bind the cluster.
join_cgroups() {
	local controllers path parent group
	while read -r controllers path; do
		parent=/sys/fs/cgroup/${controllers#name=}${path%/}
		group=$parent/$ID-$1
		mkdir -p "$group"
		if [[ -e $group/cpuset.cpus ]]; then
			cat "$parent/cpuset.cpus" >"$group/cpuset.cpus"
			cat "$parent/cpuset.mems" >"$group/cpuset.mems"
		fi
		echo "$BASHPID" >"$group/cgroup.procs"
	done <<<"$(v1_cgroups)"
}

start_host() {
	rm -f "$RUN/$1/booted"
	(
		[[ $1 == cp ]] || join_cgroups "$1"
		cd /
		exec setsid --fork nsenter --net="/run/netns/$ID-$1" \
			unshare --fork --pid --mount --uts --ipc --cgroup --propagation private \
			env -i PATH="$HOST_PATH" TESTCLUSTER_DIR="$DIR" bash "$SELF" _init "$1"
	) </dev/null >>"$LOG/$1-init.log" 2>&1
	await "$1 to boot" test -e "$RUN/$1/booted"
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

stop_host() {
	local pid group
	if pid=$(init_pid "$1"); then
		kill -KILL "$pid" # the kernel then kills the rest of its pid namespace
		await "$1 to stop" is_down "$1"
	fi
	while read -r group; do
		await "the removal of $group" remove_cgroup "$group"
	done < <(find /sys/fs/cgroup -type d -name "$ID-$1" -prune 2>/dev/null)
}

# daemon CMD... starts one of this host's daemons, with a log of its own.
daemon() { "$@" >>"$LOG/$HOSTNAME-$1.log" 2>&1 & }

# lasting_daemon CMD... is a daemon that starts again whenever it ends. Its pid in
# this host is in a file.
lasting_daemon() {
	while :; do
		daemon "$@"
		echo $! >"$RUN/$HOSTNAME/$1.pid"
		wait $! || sleep 0.5
	done &
}

# host_init HOST is process 1 of a host.
host_init() {
	(($$ == 1)) || die "_init is for internal use"
	local pid
	read -r pid _ </proc/self/stat # /proc is still the outer one
	echo "$pid $(started_at "$pid")" >"$RUN/$1/init.pid"
	mount -t proc proc /proc
	HOSTNAME=$1
	echo "$HOSTNAME" >/proc/sys/kernel/hostname
	mount --bind "$RUN/resolv.conf" /etc/resolv.conf
	if [[ $1 == cp ]]; then boot_control_plane; else boot_node; fi
	touch "$RUN/$1/booted"
	# Bash reaps orphans while it waits.
	while :; do sleep infinity & wait $! || :; done
}
