#!/bin/sh
# The workload of the chaos run: it takes CHAOS_LENGTH steps, and tells CHAOS_DIR/journal
# what it does. test/chaos/journal.go describes those lines and the files.
#
#   work.sh [OUTPUT [INPUT...]]    as a pipeline's step
#   work.sh [--x VALUE]            as a job or a trial
read -r uuid </proc/sys/kernel/random/uuid
id=${uuid##*-} rank=${RANK:-0} step=0 lingering=
job=${TRAINYARD_JOB#*/}
checkpoint=${TRAINYARD_CHECKPOINT_DIR:+$TRAINYARD_CHECKPOINT_DIR/state}
output=${TRAINYARD_OUTPUT_DIR:+$TRAINYARD_OUTPUT_DIR/result-$rank}
if [ -n "$CHAOS_STEP" ]; then
	output=$1 job=$CHAOS_RUN.$CHAOS_STEP
	shift
else
	set --
fi

tell() { echo "{\"what\":\"$1\",\"execution\":\"$id\"${2:+,$2}}" >>"$CHAOS_DIR/journal"; }

# A signal for the whole group may end any command here, and the disk may be full: so all are tried again.
tell_read() {
	stamp='' sum=''
	if [ -e "$2" ]; then
		read -r stamp <"$2"
		until sum=$(sha256sum <"$2"); do sleep 0.1; done
	fi
	tell read "\"name\":\"$1\",\"stamp\":\"$stamp\",\"sum\":\"${sum%% *}\""
}

save() {
	tell write "\"stamp\":\"$id:$step\""
	until { echo "$id:$step" && seq 5000 && echo "$id:$step"; } >"$1.tmp" && mv "$1.tmp" "$1"; do
		sleep 0.5
	done 2>/dev/null
}

# Like a trainer that finishes its batch, rank 0 writes on for a while after it is told to stop.
trap 'lingering=${lingering:-$((rank == 0 ? 3 : 1))}' TERM
# shellcheck disable=SC3028 # every pod is given HOSTNAME
tell start "\"run\":\"$CHAOS_RUN\",\"unit\":\"${job%/*}\",\"rank\":$rank,\"attempt\":$TRAINYARD_ATTEMPT,\"pod\":\"$HOSTNAME\",\"devices\":\"$CUDA_VISIBLE_DEVICES\""

# A detached child holds the job's port, and only Trainyard can end it.
if [ "$rank" = 0 ] && [ -n "$MASTER_PORT" ]; then
	echo "$MASTER_PORT" >>"$CHAOS_DIR/ports"
	case $(busybox httpd -p "127.0.0.1:$MASTER_PORT" -h /dev 2>&1) in
	*"in use"*) tell clash "\"name\":\"$MASTER_PORT\"" ;;
	esac
fi

for input; do
	[ -e "$input" ] || tell read '"name":"input","sum":"none"'
	tell_read input "$input"
done
if [ -n "$checkpoint" ]; then
	tell_read checkpoint "$checkpoint"
	step=${stamp#*:}
fi

while :; do
	step=$((${step:-0} + 1))
	tell step "\"stamp\":\"$id:$step\""
	echo "reached $id:$step"
	if [ "$rank" = 0 ] && [ -n "$checkpoint" ]; then save "$checkpoint"; fi
	if [ "$step" -ge "$CHAOS_LENGTH" ] || [ -e "$CHAOS_DIR/hurry" ]; then break; fi
	if [ -n "$lingering" ] && [ $((lingering -= 1)) = 0 ]; then exit 143; fi
	sleep 0.5
done
if [ -n "$output" ]; then
	until mkdir -p "${output%/*}"; do sleep 0.5; done
	save "$output"
fi
echo "score=$step"
tell "done"
