// SPDX-License-Identifier: MIT
/*
 * Holds a writer in a page fault, inside its critical section, while its session ends. Does so in
 * several sessions, and prints where each had its rings.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <ringtrace.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/expect.h"

RINGTRACE_PROVIDER(faulting, "Faulting");
RINGTRACE_EVENT(faulting, line, 1, RINGTRACE_INFO, 0x1, (str, text));

static void *write_lines(void *unused)
{
	while (ringtrace_enabled(faulting, line))
		ringtrace_emit(faulting, line, "long enough to reach the next page soon");
	return unused;
}

/* The rings are the only memory file that is mapped from its start. */
static struct uffdio_range find_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct uffdio_range rings = { 0 };
	char text[512], *end;

	while (maps && fgets(text, sizeof(text), maps)) {
		if (strstr(text, "memfd:ringtrace") && strstr(text, " 00000000 ")) {
			rings.start = strtoull(text, &end, 16);
			rings.len = strtoull(end + 1, NULL, 16) - rings.start;
		}
	}
	EXPECT(maps ? fclose(maps) : -1, 0);
	return rings;
}

static void stop_under_a_fault(uint32_t buffer_mb)
{
	struct ringtrace_options options = { .size = sizeof(options),
					     .output = "/dev/null",
					     .providers = "Faulting",
					     .buffer_mb = buffer_mb };
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
	struct uffdio_register watch = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct ringtrace_session *session;
	struct uffd_msg fault;
	pthread_t writer;

	EXPECT(ringtrace_session_start(&options, &session), 0);
	ringtrace_emit(faulting, line, "a ring's first takes the slow way");
	watch.range = find_rings();
	printf("%llx\n", watch.range.start);
	EXPECT(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }), 0);
	EXPECT(ioctl(faults, UFFDIO_REGISTER, &watch), 0);
	EXPECT(pthread_create(&writer, NULL, write_lines, NULL), 0);
	EXPECT(read(faults, &fault, sizeof(fault)), sizeof(fault));
	EXPECT(ringtrace_session_stop(session, NULL), 0);
	EXPECT(find_rings().len, 0);
	close(faults);
	pthread_join(writer, NULL);
}

int main(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	stop_under_a_fault(32);
	stop_under_a_fault(64);
	stop_under_a_fault(32);
	stop_under_a_fault(64);
}
