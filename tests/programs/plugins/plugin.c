// SPDX-License-Identifier: MIT
/* A shared object that uses the library; built against the shared and the static one. */
#include <unistd.h>

#include "tests/programs/guest_events.h"

/* The id of the header's note, with other fields. */
RINGTRACE_EVENT(guest, clash, 2, RINGTRACE_INFO, 0, (u32, value));

static __attribute__((constructor)) void init_early(void)
{
	if (getenv("PLUGIN_EARLY"))
		ringtrace_init(NULL);
}

/* Inside dlclose(), which has the loader's lock, until standard input has a byte or ends. */
static __attribute__((destructor)) void linger(void)
{
	if (getenv("PLUGIN_LINGERS") && dprintf(STDOUT_FILENO, "unloading\n") > 0)
		(void)!read(STDIN_FILENO, &(char){ 0 }, 1);
}

int plugin_init(void)
{
	return ringtrace_init(NULL);
}

void plugin_emit(uint32_t n)
{
	ringtrace_emit(guest, tick, n, 0);
	ringtrace_emit(guest, note, "plugin");
	ringtrace_emit(guest, clash, n);
}
