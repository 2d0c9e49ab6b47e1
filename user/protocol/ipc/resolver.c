// SPDX-License-Identifier: MIT
#include "user/protocol/resolver.h"

#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "user/base/cursor.h"
#include "user/base/spawn.h"
#include "user/base/system.h"
#include "user/base/unix_socket.h"
#include "user/include/ringtrace.h"
#include "user/protocol/ipc/descriptors.h"

/* How long it may say nothing, with a budget and without one. */
#define SHORT_TIMEOUT (10 * RT_SECOND)
#define LONG_TIMEOUT (120 * RT_SECOND)
#define REAPING_US 250
#define REAPING_TRIES 4000

static const char *loader;
static char *environment[2];

bool rt_resolver_prepare(void)
{
	const char *search = loader ? NULL : secure_getenv("LD_LIBRARY_PATH");
	Dl_info info;

	if (search && asprintf(environment, "LD_LIBRARY_PATH=%s", search) < 0)
		*environment = NULL;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	if (!loader && dladdr((void *)_r_debug.r_ldbase, &info))
		loader = info.dli_fname;
	return loader;
}

static pid_t spawn(const struct rt_resolver *resolver, int socket)
{
	char *arguments[] = { RT_RESOLVER_NAME, (char *)resolver->library, RINGTRACE_VERSION,
			      NULL };
	sigset_t all, before;
	pid_t child;

	if (!rt_resolver_prepare())
		return -ENOEXEC;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	child = rt_spawn(&(struct rt_helper){ loader, arguments, environment, "", socket,
					      RT_RESOLVER_FD, resolver->orphan });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return child;
}

/*
 * Someone's process may make only the system calls that starting its finisher took, since a seccomp
 * filter may kill it for any other. So an orphan gets a listener, with our connection waiting.
 */
static int make_ends(const struct rt_resolver *resolver, int ends[2])
{
	struct sockaddr_un name;

	if (!resolver->orphan)
		return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -errno : 0;
	rt_unix_address(&name, true, RT_RESOLVER_NAME "-%d-%lx", getpid(), rt_now());
	ends[1] = rt_unix_listen(&name, SOCK_SEQPACKET, 0);
	if (ends[1] < 0)
		return ends[1];
	ends[0] = rt_unix_connect(&name, SOCK_SEQPACKET);
	if (ends[0] < 0)
		close(ends[1]);
	return MIN(ends[0], 0);
}

static int start(struct rt_resolver *resolver)
{
	int ends[2], err = make_ends(resolver, ends);
	pid_t child;

	if (err)
		return err;
	child = spawn(resolver, ends[1]);
	close(ends[1]);
	if (child < 0) {
		close(ends[0]);
		return child;
	}
	resolver->running = true;
	resolver->socket = ends[0];
	resolver->child = child;
	return 0;
}

/*
 * An orphan ends within 20 ms of the hang-up. A child's pid is ours only while it can be
 * waited for, and one that hangs in the kernel must not hold us up.
 */
void rt_resolver_stop(struct rt_resolver *resolver)
{
	if (!resolver->running)
		return;
	close(resolver->socket);
	for (int left = REAPING_TRIES;
	     resolver->child && left && !waitpid(resolver->child, NULL, WNOHANG); left--) {
		kill(resolver->child, SIGKILL);
		usleep(REAPING_US);
	}
	resolver->running = false;
}

int rt_resolver_ask(struct rt_resolver *resolver, const struct rt_debug_files *files,
		    uint32_t first_id, const uint64_t *offsets, size_t count)
{
	struct rt_resolver_request request = { files->table, files->bias, resolver->budget,
					       .first_id = first_id };
	int all[] = { files->elf, files->debug, files->shared, files->root },
	    fds[RT_MAX_PASSED_FDS];
	int err = resolver->running ? 0 : start(resolver);
	size_t passed = 0;

	if (err)
		return err;
	for (size_t i = 0; i < sizeof(all) / sizeof(*all) && passed < RT_MAX_PASSED_FDS; i++)
		if ((request.passed[i] = all[i] >= 0))
			fds[passed++] = all[i];
	snprintf(request.path, sizeof(request.path), "%s", files->path);
	memcpy(request.offsets, offsets, count * sizeof(*offsets));
	resolver->heard = rt_now();
	err = rt_ipc_send(resolver->socket, &request,
			  offsetof(struct rt_resolver_request, offsets) + count * sizeof(*offsets),
			  fds, passed);
	if (err)
		rt_resolver_stop(resolver);
	return err;
}

/* Returns what ends the answer, or else -EAGAIN. */
static int take_rows(const struct rt_resolver *resolver, struct rt_cursor in)
{
	while (rt_cursor_left(&in)) {
		unsigned id = rt_take_uint(&in, 1);
		struct rt_cursor payload = rt_take_sized(&in);

		if (id == RT_RESOLVER_END)
			return -(int)rt_take_uint(&payload, 1);
		if (id < NT_LINES_FUNCTION || id > NT_LINES_FRAME)
			return -EBADMSG;
		resolver->on_row(resolver->context, id, payload.at, rt_cursor_left(&payload));
	}
	return -EAGAIN;
}

int rt_resolver_poll(struct rt_resolver *resolver, int timeout_ms)
{
	uint64_t timeout = resolver->budget ? SHORT_TIMEOUT : LONG_TIMEOUT;
	uint8_t packet[RT_RESOLVER_PACKET];
	struct pollfd answer = { resolver->socket, POLLIN, 0 };
	int result = -EAGAIN;

	for (int wait = timeout_ms < 0 ? (int)(timeout / RT_MS) : timeout_ms;
	     result == -EAGAIN && poll(&answer, 1, wait) > 0; wait = 0) {
		ssize_t size = read(resolver->socket, packet, sizeof(packet));

		resolver->heard = rt_now();
		result = size > 0 ? take_rows(resolver, rt_cursor(packet, size)) : -ENOEXEC;
	}
	if (result == -EAGAIN && rt_now() >= resolver->heard + timeout)
		result = -ETIME;
	if (result && result != -EAGAIN)
		rt_resolver_stop(resolver);
	return result;
}

const char *rt_resolver_strerror(int err)
{
	return err == -ENODATA ? "it has no debug information"
	       : err == -ENOENT
		       ? "the file that dwz has moved part of its debug information to is missing"
	       : err == -ENOMEM	 ? "its debug information needs too much memory"
	       : err == -ETIME	 ? "its debug information takes too long to read"
	       : err == -EBADMSG ? "its debug information is damaged"
	       : err == -ESTALE	 ? "it has been overwritten"
				 : "the process that reads debug information could not run";
}
