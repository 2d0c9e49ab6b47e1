# shellcheck shell=sh disable=SC2034
# The Debian packages that the scripts need, and how they get them.

# Build-Depends leaves the first three unsaid.
BUILD_PACKAGES="make gcc libc6-dev
	$(sed -n '/^Build-Depends:/,/^$/s/^ \([^ ,]*\).*/\1/p' debian/control)"
TEST_PACKAGES="$BUILD_PACKAGES bash-completion cmake man-db procps zsh
	check debuginfod dwz g++ iproute2 libjemalloc2 libmimalloc2.0 libtcmalloc-minimal4 lld llvm
	mold openssl libcap2-bin musl-tools python3 rustc sqlite3 strace tmux zstd"
INTEROP_PACKAGES="chromium curl golang-go nodejs"
LINT_PACKAGES="clang-format clang-tidy liblttng-ust-dev node-typescript pyflakes3 shellcheck"
FUZZ_PACKAGES="libclang-rt-dev"
CROSS_PACKAGES="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
VM_PACKAGES="cpio libseccomp-dev qemu-system-x86 xz-utils"

say() {
	printf '%s: %s\n' "$0" "$*" >&2
}

is_debian() {
	grep -qsx 'ID=debian' /etc/os-release
}

is_installed() {
	dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

# need LIST...: installs those of the packages that are missing.
need() {
	missing=
	# shellcheck disable=SC2048
	for package in $*; do
		is_installed "$package" || missing="$missing $package"
	done
	[ -n "$missing" ] || return 0

	if ! is_debian; then
		say "this is not Debian, so nothing is installed. The build needs your system's" \
			"equivalents of:$missing"
		return 0
	fi
	if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
		say "packages are missing, and there is no sudo. Run this as root, then try again:"
		echo "  apt-get update && apt-get install --no-install-recommends$missing" >&2
		return 1
	fi
	say "installing the missing packages:$missing"
	apt_get update || say "some package lists could not be updated; trying with those there are"
	# shellcheck disable=SC2086
	apt_get install --yes --no-install-recommends $missing >/dev/null
}

build() {
	make --no-print-directory -j"$(nproc)" "$@"
}

# Whether this process has CAP_PERFMON and CAP_BPF, or CAP_SYS_ADMIN.
can_sample() {
	capabilities=0x$(sed -n 's/^CapEff:[[:space:]]*//p' /proc/self/status)
	[ $((capabilities >> 38 & 3)) = 3 ] || [ $((capabilities >> 21 & 1)) = 1 ]
}
