// SPDX-License-Identifier: MIT
/* `ringtrace record`: runs a session around a process, until it exits or the user has enough. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/log.h"
#include "user/protocol/options/options.h"
#include "user/session/outputs/flight/flight.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/record/flight.h"
#include "user/tools/cli/record/record.h"
#include "user/tools/cli/record/uploads.h"

/* How long a command that was told to stop is still recorded. */
#define GRACE_MS 10000
#define UNSEEN_TICK_MS 1000 /* with no status line to draw */
#define LARGE_BLOCK (256 << 10)

struct recorder {
	struct cli_request request;
	struct cli_target target;
	struct rt_session *session; /* NULL once the trace is finished */
	struct rt_session_status status;
	struct cli_handover handover;
	struct cli_attached attached;
	struct cli_dotnet dotnet;
	bool is_dotnet;	  /* the target, as far as is known at its start */
	int snapshots[2]; /* with --flight, listening under our name and the target's */
	int signals;
	uint64_t started;
	uint64_t asked_to_stop; /* when, or 0 */
	bool timed_out;
	bool exited;
};

/* Keeps our files off closed standard descriptors, which stay closed for the command. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

static int find_target(struct recorder *recorder)
{
	struct cli_request *request = &recorder->request;
	sigset_t mask;
	int result;

	recorder->signals = cli_signals_catch(&mask);
	if (recorder->signals < 0 || cli_handover_name(&recorder->handover, &request->scope))
		return CLI_FAILED;
	if (request->scope.pid)
		return cli_target_attach(&recorder->target, request->scope.pid) ? CLI_FAILED
										: CLI_OK;
	if (!request->command)
		return CLI_OK;
	result = cli_target_spawn(&recorder->target, request, &recorder->handover.for_command,
				  &mask);
	request->scope.pid = recorder->target.pid;
	return result;
}

static void stop(struct recorder *recorder)
{
	for (int i = 0; i < 2; recorder->snapshots[i++] = -1)
		close(recorder->snapshots[i]);
	cli_handover_close(&recorder->handover);
	cli_attached_dismiss(&recorder->attached, &recorder->request.scope);
	rt_session_stop(recorder->session, &recorder->status);
	cli_handover_leave(&recorder->handover);
	recorder->session = NULL;
}

static int release(struct recorder *recorder)
{
	char preload[PATH_MAX];

	rt_session_status(recorder->session, &recorder->status);
	if (cli_program_prepare(recorder->target.path, recorder->status.method,
				*recorder->request.hooks, preload))
		return CLI_FAILED;
	return cli_target_release(&recorder->target, preload);
}

static int refuse_no_events(pid_t pid)
{
	struct cli_peer peer;
	int err = cli_client_find(&peer, pid, CLI_RINGTRACE);

	return cli_wrong_call(
		"record", "a rate of 0 leaves nothing to record, as process %d gives no events: %s",
		pid,
		cli_client_why(err
				       ?: peer.full ? -EBUSY
						    : -ENOENT));
}

/* Nothing can be preloaded into a program that runs already. */
static int explain_late_hooks(const struct cli_request *request, bool has_attached)
{
	if (request->scope.kind == RT_SCOPE_PROCESS && !has_attached)
		return cli_wrong_call(
			"record",
			"--alloc and --exceptions cannot enter process %d, as it runs already; start it with `ringtrace record --alloc -- COMMAND`",
			request->scope.pid);
	cli_warn(
		"of programs that run already, --alloc and --exceptions see only the calls of ringtrace_allocated() and ringtrace_thrown(); malloc and C++ throws need `record -- COMMAND`");
	return CLI_OK;
}

static int add_dotnet(struct recorder *recorder, struct rt_session_config *config)
{
	struct cli_dotnet *dotnet = &recorder->dotnet;
	const struct cli_scope *scope = &recorder->request.scope;
	int err = cli_dotnet_init(dotnet, &config->options);

	if (err)
		return cli_fail("cannot start recording: %s", rt_strerror(err));
	config->sources = &dotnet->source;
	recorder->attached.dotnet = dotnet->asked ? dotnet : NULL;
	dotnet->target = scope->kind == RT_SCOPE_PROCESS ? scope->pid : 0;
	if (recorder->is_dotnet)
		cli_dotnet_notice(dotnet, scope->pid);
	return CLI_OK;
}

static int start(struct recorder *recorder)
{
	struct cli_request *request = &recorder->request;
	const struct cli_scope *scope = &request->scope;
	struct cli_target *target = &recorder->target;
	bool samples = rt_options_sample(&request->options);
	struct rt_session_config config = {
		.options = request->options,
		.outputs = request->outputs.all,
		.output_count = request->outputs.count,
		.scope = scope->kind,
		.pid = target->pid,
		.cgroup = scope->kind == RT_SCOPE_CGROUP ? scope->cgroup : NULL,
		.command = request->command,
		.program = target->name,
		.has_attached =
			scope->kind == RT_SCOPE_PROCESS ? cli_attached_exist(scope) : !samples,
	};
	int result;

	if (*request->hooks && scope->kind != RT_SCOPE_COMMAND && !recorder->is_dotnet &&
	    explain_late_hooks(request, config.has_attached))
		return CLI_WRONG_CALL;
	if (!samples && !config.has_attached)
		return refuse_no_events(scope->pid);
	/* Perf events take a descriptor for each thread and CPU. A command keeps its limit. */
	rt_allow_many_files();
	/* Else glibc raises this after a large free(), and keeps what tables took to build. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
	result = cli_outputs_prepare(&request->outputs, &request->options);
	if (result)
		return result == -EINVAL ? CLI_WRONG_CALL : CLI_FAILED;
	if ((!request->native && add_dotnet(recorder, &config)) ||
	    rt_session_start(&recorder->session, &config)) {
		cli_outputs_take_back(&request->outputs);
		return CLI_FAILED;
	}
	recorder->started = cli_now_ms();
	if (rt_session_flight(recorder->session)) {
		recorder->snapshots[0] = cli_flight_listen(getpid());
		recorder->snapshots[1] = target->pid ? cli_flight_listen(target->pid) : -1;
	}
	result = cli_handover_open(&recorder->handover, recorder->session) ? CLI_FAILED : CLI_OK;
	if (!result && target->child)
		result = release(recorder);
	if (result) {
		stop(recorder);
		cli_outputs_take_back(&request->outputs);
	}
	return result;
}

static void finish(struct recorder *recorder)
{
	uint64_t elapsed = cli_now_ms() - recorder->started;

	if (!recorder->session)
		return;
	cli_status_hide();
	stop(recorder);
	cli_status_summary(&recorder->status, &recorder->request, elapsed);
}

/* A command is recorded while it shuts down. @number is sent to it, unless it is 0. */
static void ask_to_stop(struct recorder *recorder, int number)
{
	recorder->asked_to_stop = cli_now_ms();
	if (!recorder->target.child)
		finish(recorder);
	else if (number)
		kill(recorder->target.pid, number);
}

static void stop_now(struct recorder *recorder)
{
	const struct cli_target *target = &recorder->target;

	finish(recorder);
	rt_log(RINGTRACE_WARNING,
	       "%s is still running: sending SIGTERM and waiting; `kill -9 %d` ends it",
	       target->name, target->pid);
	kill(target->pid, SIGTERM);
}

static void take_signal(struct recorder *recorder)
{
	struct signalfd_siginfo info;

	if (!cli_signals_take(recorder->signals, &info))
		return;
	if (!recorder->asked_to_stop)
		ask_to_stop(recorder, cli_signal_to_pass(&info, recorder->target.pid));
	else if (cli_now_ms() - recorder->asked_to_stop > CLI_ECHO_MS)
		stop_now(recorder);
}

/* Acts on what is due, and returns how long to sleep. */
static int tick(struct recorder *recorder)
{
	uint64_t duration = recorder->request.options.duration_ms ?: UINT64_MAX;
	uint64_t elapsed = cli_now_ms() - recorder->started;
	unsigned period = cli_may_draw() ? CLI_TICK_MS : UNSEEN_TICK_MS;

	cli_attached_poll(&recorder->attached, &recorder->handover);
	rt_session_status(recorder->session, &recorder->status);
	cli_status_show(&recorder->status.stats, elapsed, recorder->target.child);
	if (recorder->status.error && !recorder->target.child) {
		finish(recorder);
	} else if (recorder->asked_to_stop) {
		if (cli_now_ms() - recorder->asked_to_stop >= GRACE_MS)
			stop_now(recorder);
	} else if (elapsed >= duration) {
		recorder->timed_out = true;
		ask_to_stop(recorder, SIGTERM);
	} else if (duration - elapsed < period) {
		return duration - elapsed;
	}
	return recorder->session ? period : 0;
}

/* An end whose cause cannot be learned may be a crash too. */
static void save_if_killed(struct recorder *recorder)
{
	struct rt_flight *flight = recorder->session ? rt_session_flight(recorder->session) : NULL;
	int number = flight ? cli_fatal_signal(recorder->target.pid, recorder->target.pidfd) : 0;

	/* Not before the session's end, which has the last events. */
	if (number && !(recorder->timed_out && number == SIGTERM))
		rt_flight_ask(flight, RT_NEVER / 2);
}

/* A command is never left behind: we wait for it even once the trace is finished. */
static void follow(struct recorder *recorder)
{
	while (!recorder->exited && (recorder->session || recorder->target.child)) {
		int timeout = recorder->session ? tick(recorder) : -1;
		struct pollfd watched[] = {
			{ .fd = recorder->handover.poller, .events = POLLIN },
			{ .fd = recorder->target.pidfd, .events = POLLIN },
			{ .fd = recorder->signals, .events = POLLIN },
			{ .fd = recorder->snapshots[0], .events = POLLIN },
			{ .fd = recorder->snapshots[1], .events = POLLIN },
		};

		poll(watched, 5, timeout);
		for (int i = 3; i < 5; i++)
			if (watched[i].revents)
				cli_flight_serve(watched[i].fd, recorder->session);
		if (watched[0].revents)
			cli_handover_serve(&recorder->handover);
		if (watched[1].revents)
			recorder->exited = true;
		else if (watched[2].revents && (recorder->session || recorder->target.child))
			take_signal(recorder);
	}
	if (recorder->exited)
		save_if_killed(recorder);
	finish(recorder);
}

static int exit_status(const struct recorder *recorder, int wait_status)
{
	if (recorder->status.error || recorder->handover.failed)
		return CLI_FAILED;
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	if (recorder->timed_out && WTERMSIG(wait_status) == SIGTERM)
		return CLI_OK;
	if (!recorder->asked_to_stop && WTERMSIG(wait_status) != SIGINT)
		rt_log(RINGTRACE_WARNING, "%s ended by a signal: %s", recorder->target.name,
		       strsignal(WTERMSIG(wait_status)));
	return 128 + WTERMSIG(wait_status);
}

/* Without perf events a running process gives no samples, but .NET can take its own. */
static bool needs_own_sampler(struct recorder *recorder)
{
	const struct cli_request *request = &recorder->request;

	rt_session_status(recorder->session, &recorder->status);
	return recorder->is_dotnet && request->scope.kind == RT_SCOPE_PROCESS &&
	       !request->native_flag && recorder->status.is_file && !recorder->dotnet.asked &&
	       (!*recorder->status.method || !strncmp(recorder->status.method, "timers", 6));
}

static int run(struct recorder *recorder)
{
	struct cli_request *request = &recorder->request;
	struct cli_peer peer = { .kind = CLI_RINGTRACE };
	int result;

	if (request->scope.kind == RT_SCOPE_PROCESS && !request->native)
		cli_client_find(&peer, request->scope.pid, CLI_DOTNET);
	if (request->runtime_trace && peer.kind != CLI_DOTNET)
		return cli_fail(
			"--runtime-trace is for .NET, and process %d does not answer as that",
			request->scope.pid);
	if (request->runtime_trace)
		return cli_dotnet_record(request, &peer.socket, recorder->signals);
	if (peer.kind == CLI_SILENT)
		cli_warn("process %d is taken for a native program: %s", request->scope.pid,
			 cli_client_why(-ETIMEDOUT));
	recorder->is_dotnet =
		peer.kind == CLI_DOTNET || (request->scope.kind == RT_SCOPE_COMMAND &&
					    cli_dotnet_is_host(recorder->target.path));
	result = start(recorder);
	if (result)
		return result;
	if (!needs_own_sampler(recorder)) {
		follow(recorder);
		return CLI_OK;
	}
	stop(recorder);
	cli_outputs_take_back(&request->outputs);
	cli_note("saving the runtime's own trace instead, whose samples have no native frames");
	return cli_dotnet_record(request, &peer.socket, recorder->signals);
}

int cli_record(int argc, char **argv)
{
	struct recorder recorder = { .target = { .pidfd = -1, .gate = -1 },
				     .snapshots = { -1, -1 } };
	int result, wait_status;
	bool uploaded;

	fill_standard_descriptors();
	result = cli_request_parse(&recorder.request, argc, argv);
	if (result)
		return result;
	result = find_target(&recorder) ?: run(&recorder);
	cli_dotnet_free(&recorder.dotnet);
	wait_status = cli_target_close(&recorder.target);
	uploaded = cli_uploads_finish(recorder.signals, !result);
	return result ?: exit_status(&recorder, wait_status) ?: uploaded ? CLI_OK : CLI_FAILED;
}
