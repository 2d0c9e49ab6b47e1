// SPDX-License-Identifier: MIT
/* A plugin that brings the first event with a stack. */
#include <ringtrace.h>

RINGTRACE_PROVIDER(late, "Late");
RINGTRACE_EVENT(late, plugged, 1, RINGTRACE_INFO | RINGTRACE_STACK, 0);

void plugin_work(void)
{
	ringtrace_emit(late, plugged);
}
