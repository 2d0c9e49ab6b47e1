// SPDX-License-Identifier: MIT
/* Spans that fail, each named for its case, among others that do not. */
#include <cerrno>
#include <ringtrace.h>
#include <string>
#include <thread>

RINGTRACE_PROVIDER(shop, "Shop");
RINGTRACE_SPAN(shop, request, 10, RINGTRACE_INFO, 0x1, (str, path));

static void fail_named(const std::string &name, const char *reason)
{
	ringtrace::span span;

	ringtrace_span_start_named(&span, nullptr, name.c_str());
	ringtrace_span_fail(&span, reason);
}

int main()
{
	ringtrace::span span;
	std::string lengthy;

	for (int i = 0; i < 100; i++)
		lengthy += "é";
	ringtrace_init(nullptr);
	{
		ringtrace_scope(shop, request, "parent");
		ringtrace_scope_as(child, nullptr, shop, request, "child");
		ringtrace_span_fail(&child, "first");
		ringtrace_span_fail(&child, "second");
	}
	ringtrace_span_start(&span, shop, request, "lengthy");
	ringtrace_span_fail(&span, lengthy.c_str());
	ringtrace_span_stop(&span);
	if (ringtrace_span_fail(&span, "late") != -EINVAL ||
	    ringtrace_span_fail(nullptr, "") != -EINVAL)
		return 1;
	ringtrace_span_start(&span, shop, request, "reused");
	ringtrace_span_stop(&span);

	ringtrace_span_start(&span, shop, request, "moved");
	ringtrace_span_fail(&span, nullptr);
	ringtrace_span_leave(&span);
	std::thread([](ringtrace::span moved) { ringtrace_span_enter(&moved); }, std::move(span))
		.join();

	fail_named("named", "no stock");
	for (int length : { 124, 126, 127 })
		fail_named(std::string(length, 'n'), "abc");
}
