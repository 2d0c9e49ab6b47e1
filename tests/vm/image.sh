#!/bin/sh
# image.sh FOLDER ARCH: puts Debian's kernel, and an initrd that runs tests/vm/init, into FOLDER.
set -eu

init=$(realpath "$(dirname "$0")/init")
rm -rf "$1"
mkdir -p "$1/root/modules"
cd "$1"

kernel=$(apt-cache depends "linux-image-$2" | grep -o 'linux-image-6\.1\.[^ ]*' | head -n 1)
apt-get -qq -o APT::Sandbox::User="$(id -un)" download busybox-static \
	"${kernel:?no Linux 6.1 in the package lists; run apt-get update on Debian 12}"
dpkg-deb --fsys-tarfile busybox-static_*.deb | tar -x -C root ./bin/busybox
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x -C root/modules --transform 's|.*/||' \
	--wildcards './boot/vmlinuz-*' '*/virtio/virtio*.ko' '*/9p*.ko' '*/netfs.ko' '*/fscache.ko' \
	'*/overlay.ko' '*/sch_tbf.ko' '*/inet_diag.ko' '*/tcp_diag.ko'
mv root/modules/vmlinuz-* vmlinuz
if [ "$2" = amd64 ]; then
	# Emulated, the kernel would take seconds to unpack itself.
	start=$(LC_ALL=C grep -aobP '\xfd7zXZ\x00' vmlinuz | head -n 1 | cut -d: -f1)
	tail -c "+$((start + 1))" vmlinuz | xz --decompress --single-stream >unpacked
	mv unpacked vmlinuz
fi
cp "$init" root/init
(cd root && find . | cpio --quiet -o -H newc) >initrd
rm -r root ./*.deb
