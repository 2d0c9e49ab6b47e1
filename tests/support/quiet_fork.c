// SPDX-License-Identifier: MIT
/*
 * Part of every sanitized test program. GCC 12's ASan does not lock its allocator around fork(),
 * and a thread allocates as it starts. So a fork waits, briefly, until the other threads are
 * asleep.
 */
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int running_threads(void)
{
	glob_t found = { 0 };
	int count = 0;

	glob("/proc/self/task/*/stat", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "re");
		char line[64];

		if (!file)
			continue;
		count += fgets(line, sizeof(line), file) && !strstr(line, ") S ");
		fclose(file);
	}
	globfree(&found);
	return count;
}

static void await_quiet(void)
{
	for (int tries = 0; tries < 200 && running_threads() > 1; tries++)
		usleep(1000);
}

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(await_quiet, NULL, NULL);
}
