#!/bin/sh
# configure.sh TEMPLATE: prints a pkg-config or CMake file. It names folders relative to its own,
# so that the installed tree can be moved. packaging.mk sets the variables.
# shellcheck disable=SC2154
set -eu

# From a folder of LIBDIR to PREFIX, as sed's replacement text.
to_prefix() {
	realpath -m --relative-to="$stage$libdir/$1" "$stage$prefix" | sed "$2"'; s/[\\&|]/\\&/g'
}

pc_prefix="\${pcfiledir}/$(to_prefix pkgconfig 's/[ "#'\''\\]/\\&/g')"
pc_libdir="\${pcfiledir}/.."
# pkg-config leaves the system's own folders out of the flags, but only by their plain names.
if [ "${prefix%/}" = /usr ]; then
	pc_prefix=/usr
	pc_libdir=$libdir
fi

sed -e "s|@PC_PREFIX@|$pc_prefix|; s|@PC_LIBDIR@|$pc_libdir|" \
	-e "s|@CMAKE_PREFIX@|$(to_prefix cmake/ringtrace 's/["$\\]/\\&/g')|" \
	-e "s|@VERSION@|$VERSION|; s|@MAJOR@|${VERSION%%.*}|" \
	-e "s|@LIBS@|$LIBS -pthread -Wl,--eh-frame-hdr|; s|@READER_LIBS@|$READER_LIBS|" "$1"
