// SPDX-License-Identifier: MIT
/* Waits in threads of its own that resemble the library's, while it emits an event now and then. */
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <ringtrace.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

RINGTRACE_PROVIDER(waits, "Test-Waits");
RINGTRACE_EVENT(waits, tick, 1, RINGTRACE_INFO, 0x1, (u32, number));

static void *wait_as(void *name)
{
	sigset_t all;

	sigfillset(&all);
	if (name)
		prctl(PR_SET_NAME, name);
	else
		pthread_sigmask(SIG_SETMASK, &all, NULL);
	usleep(100000);
	printf("%d\n", gettid());
	return NULL;
}

/* An fsync always goes to a worker, which then waits for more. */
static void start_worker(void)
{
	static struct io_uring ring;

	if (io_uring_queue_init(1, &ring, 0))
		return;
	io_uring_prep_fsync(io_uring_get_sqe(&ring), open(".", O_RDONLY), 0);
	io_uring_submit_and_wait(&ring, 1);
}

int main(int argc, char **argv)
{
	struct ringtrace_options options = { sizeof(options), .output = argv[1] };
	struct ringtrace_session *session;
	pthread_t named, deaf;

	prctl(PR_SET_NAME, "ringtrace-user");
	ringtrace_init(NULL);
	if (argc > 1 && ringtrace_session_start(&options, &session))
		return 1;
	start_worker();
	pthread_create(&named, NULL, wait_as, "ringtrace-mine");
	pthread_create(&deaf, NULL, wait_as, NULL);
	for (uint32_t i = 0; i < 30; i++) {
		ringtrace_emit(waits, tick, i);
		usleep(10000);
	}
	pthread_join(named, NULL);
	pthread_join(deaf, NULL);
	return printf("%d\n", gettid()) < 0;
}
