#!/bin/sh
# sysroot.sh FOLDER PACKAGE...: unpacks Debian's arm64 packages, and those that they depend on,
# into FOLDER. apt keeps its state there too, so the machine is not changed and no root is needed.
set -eu

mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial"
root=$(realpath "$1")
shift
: >"$root/apt/status"

apt_get() {
	apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
		-o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" \
		-o Dir::Cache="$root/apt" -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "$@"
}

apt_get update || echo "$0: some package lists could not be fetched; trying with the others" >&2
apt_get install --download-only --yes --no-install-recommends "$@"
for package in "$root"/apt/archives/*.deb; do
	dpkg-deb --extract "$package" "$root"
done
rm -r "$root/apt"

# Absolute links would lead out of the folder.
find "$root" -lname '/*' | while read -r link; do
	ln -sfnr "$root$(readlink "$link")" "$link"
done
