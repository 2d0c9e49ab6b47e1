#!/bin/sh
# image.sh FOLDER: puts Debian's kernel, and an initrd that runs tests/vm/init, into FOLDER.
set -eu

init=$(realpath "$(dirname "$0")/init")
rm -rf "$1"
mkdir -p "$1/root/modules"
cd "$1"

kernel=$(apt-cache depends linux-image-amd64 | grep -o 'linux-image-6\.1\.[^ ]*' | head -n 1)
apt-get -qq -o APT::Sandbox::User="$(id -un)" download busybox-static \
	"${kernel:?no Linux 6.1 in the package lists; run apt-get update on Debian 12}"
dpkg-deb --fsys-tarfile busybox-static_*.deb | tar -x -C root ./bin/busybox
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x -C root/modules --transform 's|.*/||' \
	--wildcards './boot/vmlinuz-*' '*/virtio/virtio*.ko' '*/9p*.ko' '*/netfs.ko' '*/fscache.ko'
mv root/modules/vmlinuz-* vmlinuz
cp "$init" root/init
(cd root && find . | bin/busybox cpio -o -H newc) >initrd
rm -r root ./*.deb
