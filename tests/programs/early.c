// SPDX-License-Identifier: MIT
/* Uses the library and forks, all before ringtrace_init(), which only its last child calls. */
#include <pthread.h>
#include <ringtrace.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/expect.h"

RINGTRACE_PROVIDER(early, "Early");
RINGTRACE_EVENT(early, hello, 1, RINGTRACE_INFO, 0x1);

static bool compiling;

static void *compile(void *unused)
{
	struct ringtrace_code code = {
		.size = sizeof(code), .start = (void *)0x10000, .length = 16, .name = "f"
	};

	while (!ringtrace_code_load(&code))
		__atomic_store_n(&compiling, true, __ATOMIC_RELAXED);
	return unused;
}

int main(void)
{
	struct ringtrace_activity activity = { { 1 } };
	pthread_t thread;
	int status;

	ringtrace_activity_set(&activity);
	pthread_create(&thread, NULL, compile, NULL);
	while (!__atomic_load_n(&compiling, __ATOMIC_RELAXED))
		usleep(100);
	for (int left = 50; left--;) {
		if (!fork()) {
			alarm(20);
			EXPECT(left ? 0 : ringtrace_init(NULL), 0);
			ringtrace_emit(early, hello);
			exit(0);
		}
		EXPECT(wait(&status) > 0 ? status : -1, 0);
	}
	_exit(0);
}
