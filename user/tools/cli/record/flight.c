// SPDX-License-Identifier: MIT
#include "user/tools/cli/record/flight.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/proc_stat.h"
#include "user/protocol/ipc/name.h"
#include "user/session/outputs/flight/flight.h"

#define REQUEST_TIMEOUT_MS 200

struct sockaddr_un cli_flight_address(pid_t pid)
{
	struct sockaddr_un address;

	rt_unix_address(&address, true, "ringtrace-flight-%d-%lu", rt_ipc_inner_pid(pid) ?: pid,
			rt_stat_field(pid, RT_STAT_START_TIME));
	return address;
}

int cli_flight_listen(pid_t pid)
{
	struct sockaddr_un address = cli_flight_address(pid);
	int fd = rt_unix_listen(&address, SOCK_STREAM | SOCK_NONBLOCK, 0);

	if (fd >= 0)
		return fd;
	rt_log(RINGTRACE_WARNING, "`ringtrace snapshot -p %d` will not reach this recorder: %s",
	       pid,
	       fd == -EADDRINUSE ? "another has that name; give this one's own process id"
				 : rt_strerror(fd));
	return -1;
}

void cli_flight_serve(int listener, struct rt_session *session)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct rt_call call;

	if (fd < 0 || !rt_call_open(&call, fd))
		return;
	poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, REQUEST_TIMEOUT_MS);
	if (!rt_call_receive(&call))
		rt_call_answer(&call, call.request.command == RT_IPC_SNAPSHOT
					      ? rt_flight_serve(rt_session_flight(session), &call)
					      : RT_IPC_UNKNOWN_COMMAND);
	rt_call_close(&call);
}
