#!/bin/sh
# boot.sh ARCH COMMAND: runs a shell command here, as root on Debian's Linux 6.1 for amd64 or arm64,
# and exits with its status. What it writes is dropped, except in /run/shared, which is $SHARED.
set -eu

if [ -z "${SHARED-}" ]; then
	SHARED=$(mktemp -d)
	trap 'rm -r "$SHARED"' EXIT
fi
printf '%s\n' "$2" >"$SHARED/command"
pwd -P >"$SHARED/checkout"

case $1 in
amd64)
	image=$BUILD/vm
	echo / >"$SHARED/root"
	set -- qemu-system-x86_64 -cpu qemu64,+rdtscp
	# The guest's counter is ours. On a busy host it can measure the rate several times wrong.
	khz=$(awk '/^bogomips/ { printf "%d", $3 * 500; exit }' /proc/cpuinfo)
	options="console=ttyS0 tsc=reliable tsc_early_khz=$khz no_timer_check"
	;;
arm64)
	image=$BUILD/arm64/vm
	echo "$BUILD/arm64-sysroot" >"$SHARED/root"
	set -- qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off
	options="console=ttyAMA0"
	;;
esac

# With fixed addresses, qemu need not translate a program anew each time that it runs.
share=local,security_model=none,multidevs=remap
"$@" -accel tcg -smp 2 -m 4G -nodefaults -display none -serial stdio -no-reboot \
	-kernel "$image/vmlinuz" -initrd "$image/initrd" \
	-append "$options quiet panic=-1 mitigations=off cryptomgr.notests norandmaps" \
	-virtfs "$share,mount_tag=host,path=/,readonly=on" \
	-virtfs "$share,mount_tag=shared,path=$SHARED" </dev/null
exit "$(cat "$SHARED/status" || echo 1)"
