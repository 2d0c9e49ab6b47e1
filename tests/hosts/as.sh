#!/bin/sh
# as.sh HOST COMMAND...: runs a command with no more than that host allows; see docs/reference/checks.md.
set -eu

if [ "$(id -u)" != 0 ]; then
	echo "$0: only root can give up privilege in this way; run it with sudo" >&2
	exit 1
fi

# A home is often closed to others. In a mount namespace, it becomes an open one with only us in it.
here=$(pwd -P)
closed=
above=$here
while above=${above%/*} && [ -n "$above" ]; do
	[ -n "$(find "$above" -prune -perm -o+x)" ] || closed=$above
done
if [ -n "$closed" ]; then
	# shellcheck disable=SC2016
	exec unshare --mount sh -ec 'mount -t tmpfs -o mode=755 none "$0"; umask 022; mkdir -p "$1"
		mount --no-canonicalize --bind . "$1"; cd "$1"; shift; exec "$@"' "$closed" "$here" "$0" "$@"
fi

host=$1
shift
PATH=/usr/bin:/bin:/usr/sbin:/sbin
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT

as_user() {
	# Not nobody, whom some tests use as the stranger.
	chown 54321:54321 "$HOME"
	setpriv --reuid=54321 --regid=54321 --clear-groups "$@"
}

case $host in
user) as_user "$@" ;;
bpf) as_user --inh-caps=+bpf,+perfmon --ambient-caps=+bpf,+perfmon "$@" ;;
docker)
	kept=+audit_write,+chown,+dac_override,+fowner,+fsetid,+kill,+mknod,+net_bind_service
	kept=$kept,+net_raw,+setfcap,+setgid,+setpcap,+setuid,+sys_chroot
	"$BUILD/tests/hosts/docker" setpriv --bounding-set="-all,$kept" "$@"
	;;
*)
	echo "$0: the hosts are user, bpf and docker" >&2
	exit 2
	;;
esac
