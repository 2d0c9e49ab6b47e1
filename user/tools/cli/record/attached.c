// SPDX-License-Identifier: MIT
/* The programs in scope that have diagnostic sockets: those that did not ask for rings get them. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/proc_stat.h"
#include "user/profiler/scope/members.h"
#include "user/tools/cli/record/record.h"

/* We scan again after this many times as long as it took, and a second at least. */
#define SCAN_SHARE 1000
#define MAX_DEPTH 1024
#define IDENTIFY_MS 1000
/* Unanswered ones, each of which takes a descriptor. */
#define MAX_INVITATIONS 128
/* Longer than a program's callbacks get to write its state. */
#define DETACH_MS 1500

static struct rt_dict members_of(const struct cli_scope *scope)
{
	struct rt_profiler_config config = { .scope = scope->kind == RT_SCOPE_COMMAND
							      ? RT_SCOPE_PROCESS
							      : scope->kind,
					     .pid = scope->pid };
	int cgroup = scope->kind == RT_SCOPE_CGROUP ? open(scope->cgroup, O_PATH | O_CLOEXEC) : -1;
	struct rt_dict pids = { 0 };

	rt_members_list(&pids, &config, cgroup);
	close(cgroup);
	return pids;
}

static bool descends(pid_t pid, pid_t ancestor)
{
	for (int depth = 0; pid && pid != ancestor && depth < MAX_DEPTH; depth++)
		pid = (pid_t)rt_stat_field(pid, RT_STAT_PARENT);
	return pid == ancestor;
}

bool cli_scope_has(const struct cli_scope *scope, pid_t pid)
{
	struct rt_dict pids;
	bool has;

	if (scope->kind != RT_SCOPE_CGROUP)
		return scope->kind == RT_SCOPE_ALL || descends(pid, scope->pid);
	pids = members_of(scope);
	has = rt_dict_find(&pids, &pid, sizeof(pid)) >= 0;
	rt_dict_free(&pids);
	return has;
}

bool cli_attached_exist(const struct cli_scope *scope)
{
	cli_sockets sockets = cli_sockets_of(members_of(scope));
	struct cli_peer peer;
	bool found = false;

	rt_each(socket, &sockets)
		found = found || (!cli_client_identify(&peer, socket, IDENTIFY_MS) && !peer.full);
	rt_vector_free(&sockets);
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
	struct cli_invitation invitation = { socket.pid, cli_handover_invite(handover, &socket) };

	if (invitation.fd < 0) {
		complain(socket.pid, invitation.fd);
		return;
	}
	rt_push(&attached->invitations, invitation);
	/* One that waits for a tool at its start goes on. It serves its calls in their order. */
	if (handover->scope->kind == RT_SCOPE_PROCESS && socket.pid == handover->scope->pid)
		cli_client_call(&socket, RT_IPC_RESUME_RUNTIME, NULL, &(struct cli_reply){ 0 }, 0);
}

/* No reply is waited for, as that program may itself be waiting for the handover server. */
static void take_replies(struct cli_attached *attached, bool last)
{
	struct cli_reply reply;
	size_t kept = 0;

	rt_each(invitation, &attached->invitations) {
		int err = cli_client_receive(invitation->fd, &reply, 0);

		if (err == -ETIMEDOUT && !last) {
			attached->invitations.items[kept++] = *invitation;
			continue;
		}
		/* .NET has no such command. */
		if (err != -EREMOTEIO || reply.refusal != RT_IPC_UNKNOWN_COMMAND)
			complain(invitation->pid, err);
		else if (attached->dotnet && !last)
			cli_dotnet_notice(attached->dotnet, invitation->pid);
		close(invitation->fd);
	}
	rt_truncate(&attached->invitations, kept);
}

static bool has_room(struct cli_attached *attached)
{
	if (rt_count(&attached->invitations) >= MAX_INVITATIONS)
		take_replies(attached, false);
	return rt_count(&attached->invitations) < MAX_INVITATIONS;
}

static void scan(struct cli_attached *attached, struct cli_handover *handover)
{
	cli_sockets sockets = cli_sockets_of(members_of(handover->scope));
	struct rt_dict seen = { 0 };

	rt_each(socket, &sockets) {
		struct cli_socket copy = *socket;
		bool known = rt_dict_find(&attached->seen, socket, sizeof(*socket)) >= 0;

		if (!known && !has_room(attached))
			continue;
		rt_dict_intern(&seen, socket, sizeof(*socket));
		if (known)
			continue;
		/* First, for the children that it starts from now on. */
		cli_handover_show(handover, socket->pid, dirname(copy.path));
		invite(attached, handover, *socket);
	}
	rt_dict_free(&attached->seen);
	attached->seen = seen;
	rt_vector_free(&sockets);
}

void cli_attached_poll(struct cli_attached *attached, struct cli_handover *handover)
{
	uint64_t now = rt_now();
	uint64_t before = rt_time(CLOCK_THREAD_CPUTIME_ID);

	take_replies(attached, false);
	if (now < attached->next_scan)
		return;
	scan(attached, handover);
	attached->next_scan =
		now + MAX(RT_SECOND, SCAN_SHARE * (rt_time(CLOCK_THREAD_CPUTIME_ID) - before));
}

/* Tells a program to stop. Returns whether it is still writing its last events. */
static bool detach(const struct cli_socket *socket, int timeout_ms)
{
	struct cli_reply reply;

	return !cli_client_call(socket, RT_IPC_DETACH, NULL, &reply, timeout_ms) &&
	       rt_take_uint(&reply.payload, 4);
}

void cli_attached_dismiss(struct cli_attached *attached, const struct cli_scope *scope)
{
	cli_sockets sockets = cli_sockets_of(members_of(scope));
	uint64_t deadline = rt_now() + DETACH_MS * RT_MS, now;

	/* All are told before any is waited for. */
	rt_each(socket, &sockets)
		detach(socket, 0);
	rt_each(socket, &sockets)
		while ((now = rt_now()) < deadline &&
		       detach(socket, (int)((deadline - now) / RT_MS)))
			usleep(2000);
	take_replies(attached, true);
	rt_vector_free(&sockets);
	rt_vector_free(&attached->invitations);
	rt_dict_free(&attached->seen);
}
