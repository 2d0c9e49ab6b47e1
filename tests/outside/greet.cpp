// SPDX-License-Identifier: MIT
#include <ringtrace.h>
#include <ringtrace_reader.h>

RINGTRACE_PROVIDER(app, "App");
RINGTRACE_EVENT(app, greet, 1, RINGTRACE_INFO, 0, (str, name));

int main()
{
	ringtrace_init(nullptr);
	ringtrace_emit(app, greet, "Zoë");
}
