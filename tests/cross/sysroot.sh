#!/bin/sh
# sysroot.sh FOLDER PACKAGE...: unpacks Debian's arm64 packages, and those that they depend on,
# into FOLDER. apt keeps its state there too, so the machine is not changed and no root is needed.
# APT_CONFIG=FOLDER/apt/config gives later commands that state.
set -eu

mkdir -p "$1/apt/lists/partial" "$1/apt/archives/partial"
root=$(realpath "$1")
shift
: >"$root/apt/status"

export APT_CONFIG="$root/apt/config"
cat >"$APT_CONFIG" <<END
APT::Architecture arm64;
APT::Architectures { arm64; };
APT::Sandbox::User "$(id -un)";
Debug::NoLocking true;
Dir::Cache "$root/apt";
Dir::State "$root/apt";
Dir::State::status "$root/apt/status";
END

apt-get -qq update || echo "$0: some package lists could not be fetched; trying with the others" >&2
apt-get -qq install --download-only --yes --no-install-recommends "$@"
for package in "$root"/apt/archives/*.deb; do
	dpkg-deb --extract "$package" "$root"
done
rm "$root"/apt/archives/*.deb

# Absolute links would lead out of the folder.
find "$root" -lname '/*' | while read -r link; do
	ln -sfnr "$root$(readlink "$link")" "$link"
done
