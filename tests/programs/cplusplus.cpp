// SPDX-License-Identifier: MIT
#include <string>
#include <vector>

#include "tests/programs/guest_events.h"

namespace shop
{
RINGTRACE_PROVIDER(shop, "Test-Shöp");
RINGTRACE_EVENT(shop, order, 1, RINGTRACE_INFO | RINGTRACE_START, 0, (bool, paid), (str, class),
		(u32_array, items));
RINGTRACE_EVENT(shop, done, 2, RINGTRACE_INFO | RINGTRACE_STOP, 0);

struct Early {
	Early() noexcept
	{
		ringtrace_init(nullptr);
		ringtrace_emit(guest, note, "constructor");
	}
	~Early()
	{
		ringtrace_emit(guest, note, "destructor");
	}
} early;

template <typename Items> void order(const Items &items)
{
	ringtrace_emit(shop, order, true, std::string("Zoë").c_str(), items.data(), items.size());
	[] { ringtrace_emit(shop, done); }();
}
} // namespace shop

int main()
{
	shop::order(std::vector<uint32_t>{ 1, 2, 3 });
}
