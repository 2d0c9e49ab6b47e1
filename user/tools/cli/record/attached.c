// SPDX-License-Identifier: MIT
/* The programs in scope that have diagnostic sockets: those that did not ask for rings get them. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/base/log.h"
#include "user/base/proc_stat.h"
#include "user/profiler/scope/members.h"
#include "user/protocol/ipc/name.h"
#include "user/tools/cli/record/record.h"

/* We look again after this many times as long as it took, and a second at least. */
#define LOOK_SHARE 1000
#define MAX_DEPTH 1024
#define IDENTIFY_MS 1000
/* That are not answered yet. Each takes a descriptor. */
#define MAX_INVITATIONS 128
/* Longer than a program's callbacks get to write its state. */
#define FAREWELL_MS 1500

struct invitation {
	pid_t pid;
	int fd;
};

static void list_members(struct rt_dict *pids, const struct cli_scope *scope)
{
	struct rt_profiler_config config = { .scope = scope->kind == RT_SCOPE_COMMAND
							      ? RT_SCOPE_PROCESS
							      : scope->kind,
					     .pid = scope->pid };
	int cgroup = scope->kind == RT_SCOPE_CGROUP ? open(scope->cgroup, O_PATH | O_CLOEXEC) : -1;

	rt_members_list(pids, &config, cgroup);
	if (cgroup >= 0)
		close(cgroup);
}

static bool descends(pid_t pid, pid_t ancestor)
{
	for (int depth = 0; pid && pid != ancestor && depth < MAX_DEPTH; depth++)
		pid = (pid_t)rt_stat_field(pid, RT_STAT_PARENT);
	return pid == ancestor;
}

bool cli_scope_has(const struct cli_scope *scope, pid_t pid)
{
	struct rt_dict pids = { 0 };
	bool has;

	if (scope->kind != RT_SCOPE_CGROUP)
		return scope->kind == RT_SCOPE_ALL || descends(pid, scope->pid);
	list_members(&pids, scope);
	has = rt_dict_find(&pids, &pid, sizeof(pid)) >= 0;
	rt_dict_free(&pids);
	return has;
}

static struct rt_buffer list_sockets(const struct cli_scope *scope)
{
	struct rt_buffer sockets = { 0 };
	struct rt_dict pids = { 0 };

	list_members(&pids, scope);
	cli_sockets_list(&sockets, &pids);
	rt_dict_free(&pids);
	return sockets;
}

bool cli_attached_exist(const struct cli_scope *scope)
{
	struct rt_buffer sockets = list_sockets(scope);
	struct cli_peer peer;
	bool found = false;

	rt_for_each(struct cli_socket, socket, sockets)
		found = found || (!cli_client_identify(&peer, socket, IDENTIFY_MS) && !peer.full);
	rt_buffer_free(&sockets);
	return found;
}

static void complain(pid_t pid, int err)
{
	bool gone = err == -ESRCH || err == -ENOENT || err == -ECONNREFUSED || err == -ECONNRESET ||
		    err == -EPIPE;

	if (err && !gone && err != -ECANCELED)
		rt_log(RINGTRACE_WARNING, "the events of process %d are not recorded: %s", pid,
		       cli_client_why(err));
}

static void invite(struct cli_attached *attached, struct cli_handover *handover,
		   struct cli_socket socket)
{
	struct invitation invitation = { socket.pid, cli_handover_invite(handover, &socket) };

	if (invitation.fd < 0) {
		complain(socket.pid, invitation.fd);
		return;
	}
	rt_put(&attached->invitations, &invitation, sizeof(invitation));
	/* One that waits for a tool at its start goes on. It serves its calls in their order. */
	if (handover->scope->kind == RT_SCOPE_PROCESS && socket.pid == handover->scope->pid)
		cli_client_call(&socket, RT_IPC_RESUME_RUNTIME, NULL, &(struct cli_reply){ 0 }, 0);
}

/* Nobody is waited for, as it may be waiting for us at the door. */
static void hear_replies(struct cli_attached *attached, bool last)
{
	struct invitation *all = (struct invitation *)attached->invitations.data;
	size_t count = attached->invitations.size / sizeof(*all), kept = 0;
	struct cli_reply reply;

	for (size_t i = 0; i < count; i++) {
		int err = cli_client_receive(all[i].fd, &reply, 0);

		if (err == -ETIMEDOUT && !last) {
			all[kept++] = all[i];
			continue;
		}
		/* .NET has no such command. */
		if (err != -EREMOTEIO || reply.refusal != RT_IPC_UNKNOWN_COMMAND)
			complain(all[i].pid, err);
		close(all[i].fd);
	}
	attached->invitations.size = kept * sizeof(*all);
}

static bool has_room(struct cli_attached *attached)
{
	const size_t most = MAX_INVITATIONS * sizeof(struct invitation);

	if (attached->invitations.size >= most)
		hear_replies(attached, false);
	return attached->invitations.size < most;
}

static void look(struct cli_attached *attached, struct cli_handover *handover)
{
	struct rt_buffer sockets = list_sockets(handover->scope);
	struct rt_dict seen = { 0 };

	rt_for_each(struct cli_socket, socket, sockets) {
		struct cli_socket copy = *socket;

		if (rt_dict_find(&attached->seen, socket, sizeof(*socket)) >= 0) {
			rt_dict_intern(&seen, socket, sizeof(*socket));
			continue;
		}
		if (!has_room(attached))
			continue;
		rt_dict_intern(&seen, socket, sizeof(*socket));
		/* First, for the children that it starts from now on. */
		cli_handover_show(handover, socket->pid, dirname(copy.path));
		invite(attached, handover, *socket);
	}
	rt_dict_free(&attached->seen);
	attached->seen = seen;
	rt_buffer_free(&sockets);
}

void cli_attached_poll(struct cli_attached *attached, struct cli_handover *handover)
{
	uint64_t now = rt_now();
	uint64_t before = rt_time(CLOCK_THREAD_CPUTIME_ID);

	hear_replies(attached, false);
	if (now < attached->next_look)
		return;
	look(attached, handover);
	attached->next_look =
		now + MAX(RT_SECOND, LOOK_SHARE * (rt_time(CLOCK_THREAD_CPUTIME_ID) - before));
}

/* Whether it is still writing its last events. */
static bool lingers(const struct cli_socket *socket, int timeout_ms)
{
	struct cli_reply reply;

	return !cli_client_call(socket, RT_IPC_DETACH, NULL, &reply, timeout_ms) &&
	       rt_take_uint(&reply.payload, 4);
}

void cli_attached_dismiss(struct cli_attached *attached, const struct cli_scope *scope)
{
	struct rt_buffer sockets = list_sockets(scope);
	uint64_t deadline = rt_now() + FAREWELL_MS * RT_MS, now;

	/* All are told before any is waited for. */
	rt_for_each(struct cli_socket, socket, sockets)
		lingers(socket, 0);
	rt_for_each(struct cli_socket, socket, sockets)
		while ((now = rt_now()) < deadline &&
		       lingers(socket, (int)((deadline - now) / RT_MS)))
			usleep(2000);
	hear_replies(attached, true);
	rt_buffer_free(&sockets);
	rt_buffer_free(&attached->invitations);
	rt_dict_free(&attached->seen);
}
