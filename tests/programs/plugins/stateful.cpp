// SPDX-License-Identifier: MIT
/* A plugin whose callback needs an object that is made and destroyed with it. */
#include "tests/programs/stateful.h"

RINGTRACE_PROVIDER(plugin, "Test-Plugin");
RINGTRACE_EVENT(plugin, heard, 1, RINGTRACE_INFO, 0, (u32, command), (str, state));
RINGTRACE_SUM(plugin, loads, NULL, NULL);

static struct Thing {
	const char *state;

	Thing() noexcept : state("alive")
	{
		ringtrace_count(plugin, loads, 1);
		ringtrace_count(shop, orders, 1000);
	}

	~Thing()
	{
		*(const char *volatile *)&state = "destroyed";
	}
} thing;

static void on_request(void *context, const struct ringtrace_request *request)
{
	ringtrace_emit(plugin, heard, request->command, static_cast<Thing *>(context)->state);
}

RINGTRACE_CALLBACK(plugin, on_request, &thing);
