// SPDX-License-Identifier: MIT
/* Spans that an exception ends, and one that a task takes to another thread. */
#include <future>
#include <ringtrace.h>
#include <stdexcept>

RINGTRACE_PROVIDER(shop, "Shop");
RINGTRACE_EVENT(shop, note, 1, RINGTRACE_INFO, 0x1, (str, text));
RINGTRACE_SPAN(shop, request, 10, RINGTRACE_INFO, 0x1, (str, path));
RINGTRACE_SPAN(shop, query, 12, RINGTRACE_INFO, 0x1);

static void fail()
{
	ringtrace::span span;

	ringtrace_span_start(&span, shop, request, std::string("/throws").c_str());
	ringtrace_scope(shop, query);
	throw std::runtime_error("no");
}

static void finish(ringtrace::span span)
{
	ringtrace_span_enter(&span);
	ringtrace_emit(shop, note, "moved");
}

int main()
{
	ringtrace::span span;

	ringtrace_init(nullptr);
	try {
		fail();
	} catch (const std::exception &) {
		ringtrace_emit(shop, note, "caught");
	}
	ringtrace_span_start_named(&span, nullptr, "replaced");
	span = ringtrace::span();
	ringtrace_span_start(&span, shop, request, "/moves");
	ringtrace_span_leave(&span);
	std::async(std::launch::async, finish, std::move(span)).get();
}
