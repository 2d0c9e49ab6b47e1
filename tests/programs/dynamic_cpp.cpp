// SPDX-License-Identifier: MIT
#include <cstdio>
#include <string>

#include "tests/programs/dynamic_sites.h"

template <typename T> static void generic(T value)
{
	ringtrace_emit_dynamic(sites, "generic", RINGTRACE_INFO, 0x1, (f64, value, value));
}

inline void shared()
{
	ringtrace_emit_dynamic(sites, "temporary", RINGTRACE_INFO, 0x1,
			       (str, text, std::string(40, 'x').c_str()), (u8, after, 1));
}

static struct Global {
	Global() noexcept
	{
		ringtrace_init(nullptr);
		ringtrace_emit_dynamic(sites, "constructor", RINGTRACE_INFO, 0x1);
	}
	~Global()
	{
		ringtrace_emit_dynamic(sites, "destructor", RINGTRACE_INFO, 0x1);
	}
} global;

int main()
{
	emit_sites();
	generic(1);
	generic(2.5);
	[] { shared(); }();
	std::printf("%d\n", evaluations);
}
