#!/bin/sh
# lttng.sh FOLDER COMMAND...: runs COMMAND while LTTng records to FOLDER/trace, and leaves LTTng's
# account of the session in FOLDER/session.xml. The daemon is our own, in namespaces that hide
# the system's from it and from COMMAND.
set -eu

if [ "$1" != --inside ]; then
	[ "$(id -u)" = 0 ] || user=--map-root-user
	exec unshare ${user:+"$user"} --mount --net --pid --fork --kill-child "$0" --inside "$@"
fi
export LTTNG_HOME="$2" LTTNG_UST_REGISTER_TIMEOUT=60000
shift 2
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm

control() {
	lttng --no-sessiond "$@"
}

lttng-sessiond --no-kernel --quiet &
daemon=$!
trap 'kill "$daemon" && wait "$daemon"' EXIT
until control list >/dev/null 2>&1; do
	kill -0 "$daemon"
	sleep 0.05
done

{
	control create bench --output "$LTTNG_HOME/trace"
	control enable-channel --userspace --subbuf-size 4M --num-subbuf 8 events
	control enable-event --userspace --channel events 'bench:*'
	control start
} >/dev/null
"$@"
control stop >/dev/null
control --mi xml list bench >"$LTTNG_HOME/session.xml"
control destroy >/dev/null
