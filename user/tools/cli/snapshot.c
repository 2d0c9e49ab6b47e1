// SPDX-License-Identifier: MIT
/* `ringtrace snapshot`: saves what a program's or a recorder's flight recorder holds. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/proc_stat.h"
#include "user/session/outputs/path.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/client/client.h"
#include "user/tools/cli/output.h"
#include "user/tools/cli/record/flight.h"

/* A snapshot waits for names that are being loaded, and for the disk. */
#define TIMEOUT_MS 60000
#define BUSY_TRIES 200
#define BUSY_REST_US 50000
#define MAX_ANCESTORS 1024

static const char help[] =
	"Usage: ringtrace snapshot -p PID [-o OUT]\n"
	"\n"
	"Saves what a flight recorder holds, and prints the file's name. The recording goes on.\n"
	"\n"
	"  -p, --pid PID     a program with RINGTRACE_FLIGHT, a `record --flight`, or its target\n"
	"  -o, --output OUT  or - for standard output; an earlier trace becomes OUT.old.\n"
	"                    By default the session saves it, under its own output's name\n";

struct request {
	pid_t pid;
	const char *output;
	struct cli_reply reply;
};

/* Anybody can take an abstract name. */
static bool may_record(int fd, pid_t pid)
{
	struct ucred peer = rt_unix_peer(fd);
	struct stat process;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	return !peer.uid || peer.uid == geteuid() ||
	       (!stat(path, &process) && peer.uid == process.st_uid);
}

static int connect_to_recorder(pid_t pid)
{
	struct sockaddr_un address = cli_flight_address(pid);
	int fd = rt_unix_connect(&address, SOCK_STREAM);

	if (fd >= 0 && may_record(fd, pid))
		return fd;
	close(fd);
	return -ENOENT;
}

static int connect_to_program(pid_t pid)
{
	struct cli_peer peer;
	int err = cli_client_find(&peer, pid, CLI_RINGTRACE);

	return err ?: peer.kind == CLI_RINGTRACE ? cli_socket_connect(&peer.socket) : -ENOENT;
}

/* @fd is a connection or -errno. Returns it after the reply; -ENOENT without a flight recorder. */
static int ask(struct request *request, int fd)
{
	struct rt_buffer payload = { .data = &(uint8_t){ !!request->output }, .size = 1 };
	int result = cli_client_ask(fd, RT_IPC_SNAPSHOT, &payload, &request->reply, TIMEOUT_MS);

	return result == -EREMOTEIO && request->reply.refusal != RT_IPC_FAIL ? -ENOENT : result;
}

/* A recorder takes in its target's descendants too. */
static int ask_whoever_has_it(struct request *request)
{
	int fd = ask(request, connect_to_recorder(request->pid));
	pid_t pid = request->pid;

	if (fd == -ENOENT)
		fd = ask(request, connect_to_program(pid));
	for (int depth = 0; fd == -ENOENT && depth < MAX_ANCESTORS &&
			    (pid = (pid_t)rt_stat_field(pid, RT_STAT_PARENT));
	     depth++)
		fd = ask(request, connect_to_recorder(pid));
	return fd;
}

static int copy(int fd, uint64_t size, FILE *out)
{
	static uint8_t chunk[256 << 10];

	for (ssize_t got; size && !ferror(out); size -= got) {
		if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, CLI_TIMEOUT_MS) <= 0)
			return -ETIMEDOUT;
		got = read(fd, chunk, MIN(size, sizeof(chunk)));
		if (got <= 0)
			return -ECONNRESET;
		fwrite(chunk, 1, got, out);
	}
	return 0;
}

/* To the first of PATH.old, PATH.old.2 and so on that is free. */
static int set_aside(const char *path)
{
	char real[PATH_MAX], old[PATH_MAX + 32];
	int err = -EEXIST;

	if (rt_path_content(path) != RT_TRACE || !cli_output_has_draft() || !realpath(path, real))
		return 0;
	for (unsigned number = 1; err == -EEXIST; number++) {
		snprintf(old, sizeof(old), number > 1 ? "%s.old.%u" : "%s.old", real, number);
		err = rt_rename_to_new(real, old);
	}
	if (!err)
		cli_note("the earlier %s is now %s", path, basename(old));
	return err;
}

static const char *file_of(const struct request *request)
{
	return request->output && strcmp(request->output, "-") != 0 ? request->output : NULL;
}

static int receive(const struct request *request, int fd, uint64_t size)
{
	const char *path = file_of(request);
	FILE *out = cli_output_open(path);
	int err, closing;

	if (!out)
		return cli_fail("cannot write %s: %s", path, strerror(errno));
	err = copy(fd, size, out);
	closing = !err && path && !fflush(out) && !ferror(out) ? set_aside(path) : 0;
	closing = cli_output_close(out, !err && !closing) ?: closing;
	if (err)
		return cli_fail("the snapshot of process %d broke off: %s", request->pid,
				cli_client_why(err));
	if (closing)
		return cli_fail("cannot write %s: %s", path, strerror(-closing));
	if (path)
		puts(path);
	return CLI_OK;
}

static int take_answer(struct request *request, int fd)
{
	struct rt_cursor *in = &request->reply.payload;
	int err = (int)rt_take_uint(in, sizeof(uint32_t));
	uint64_t size = rt_take_uint(in, sizeof(uint64_t));
	char path[PATH_MAX];

	if (in->failed)
		return cli_fail("process %d gave a malformed answer", request->pid);
	snprintf(path, sizeof(path), "%.*s", (int)rt_cursor_left(in), in->at);
	if (err && *path)
		return cli_fail("process %d cannot save %s: %s; give -o OUT", request->pid, path,
				strerror(err));
	if (err)
		return cli_fail("process %d cannot take a snapshot: %s", request->pid,
				strerror(err));
	if (request->output)
		return receive(request, fd, size);
	rt_put_line(stdout, "%s", path);
	return CLI_OK;
}

static int parse(struct request *request, int argc, char **argv)
{
	for (const char *option; (option = cli_next_option(argc, argv, help));)
		if (cli_is(option, "--output"))
			request->output = optarg;
		else if (cli_parse_pid(&request->pid, optarg))
			return CLI_WRONG_CALL;
	if (optind < argc)
		return cli_wrong_call("snapshot", "unexpected '%s'; give -p PID and -o OUT",
				      argv[optind]);
	if (!request->pid)
		return cli_wrong_call("snapshot", "give a process with -p PID");
	if (request->output && !strcmp(request->output, "-") && isatty(STDOUT_FILENO))
		return cli_wrong_call("snapshot", "a trace is not for a terminal; give -o FILE");
	if (kill(request->pid, 0) && errno == ESRCH)
		return cli_fail("there is no process %d", request->pid);
	return cli_output_check(file_of(request), true);
}

int cli_snapshot(int argc, char **argv)
{
	struct request request = { 0 };
	int status = parse(&request, argc, argv), fd;

	if (status)
		return status;
	for (int tries = 0; (fd = ask_whoever_has_it(&request)) == -EBUSY && tries < BUSY_TRIES;
	     tries++)
		usleep(BUSY_REST_US);
	if (fd == -ENOENT)
		return cli_fail(
			"process %d has no flight recorder that can be reached; unless it is just starting, start it with RINGTRACE_FLIGHT=30s and its diagnostic socket on, or run `ringtrace record --flight 30s -p %d`",
			request.pid, request.pid);
	if (fd < 0)
		return cli_fail("cannot ask process %d: %s", request.pid,
				fd == -EBUSY ? "it is still sending another snapshot; try again"
				: fd == -EREMOTEIO
					? "it is ending, or out of threads or descriptors"
					: cli_client_why(fd));
	status = take_answer(&request, fd);
	close(fd);
	return status;
}
