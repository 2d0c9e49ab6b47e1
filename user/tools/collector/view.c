// SPDX-License-Identifier: MIT
/* /view: one program's flame graph and timeline. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/strview.h"
#include "user/tools/collector/drawing.h"
#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"
#include "user/trace/model/date.h"

#define MAX_WAIT_S 30 /* for a turn */
#define MAX_DRAWING_MS 60000
#define TICK_MS 10
#define VALUE_SIZE 1024

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* Returns its size, which is 0 if it is absent. */
static size_t argument(const struct rt_request *request, const char *key, char value[VALUE_SIZE])
{
	snprintf(value, VALUE_SIZE, "%s",
		 MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, key)
			 ?: "");
	return MHD_http_unescape(value);
}

static bool take_time(const struct rt_request *request, const char *key, int64_t *ns)
{
	char text[VALUE_SIZE];

	if (!argument(request, key, text))
		return true;
	if (rt_date_parse(text, false, ns))
		return false;
	*ns = *ns ?: 1;
	return true;
}

static bool take_last(const struct rt_request *request, struct rt_query *query)
{
	char text[VALUE_SIZE];
	uint64_t ms;

	if (!argument(request, "last", text))
		return true;
	if (query->from || !rt_strview_ms(rt_strview(text), &ms))
		return false;
	query->from = (query->to ?: (int64_t)rt_time(CLOCK_REALTIME)) - (int64_t)(ms * RT_MS);
	return true;
}

/* Sets a bit of @context for each known parameter, and all of them for any other or a repeat. */
static enum MHD_Result note_parameter(void *context,
				      enum MHD_ValueKind kind __attribute__((unused)),
				      const char *key, const char *value)
{
	static const char *const known[] = { "program", "host", "from", "to", "last", "profile" };
	unsigned *seen = context, bit = 0;

	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++)
		bit |= (unsigned)!strcmp(key, known[i]) << i;
	if (*key || value) /* and not just a stray & */
		*seen |= bit && !(*seen & bit) ? bit : UINT_MAX;
	return MHD_YES;
}

/* Returns what is wrong, or NULL. */
static const char *parse(const struct rt_request *request, struct rt_query *query)
{
	char text[VALUE_SIZE];
	unsigned seen = 0;

	MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, note_parameter,
				  &seen);
	if (seen == UINT_MAX)
		return "/view takes program, host, from, to, last and profile, each at most once, and no other parameter";
	rt_name_escape(query->program, text, argument(request, "program", text));
	rt_name_escape(query->host, text, argument(request, "host", text));
	if (!*query->program)
		return "choose a program, as in /view?program=NAME; / lists them";
	if (!take_time(request, "from", &query->from) || !take_time(request, "to", &query->to))
		return "from and to take a day that exists and a time in UTC, such as 2025-03-01T14:05:00";
	if (!take_last(request, query))
		return "last takes a time such as 15m or 2h, and stands in place of from";
	if (query->to && query->to <= query->from)
		return "to must be later than from";
	if (argument(request, "profile", text) && !rt_profile_kind_parse(text, &query->profile))
		return "there is no such profile; / lists them";
	return NULL;
}

static int spawn(pid_t *pid, int in, int out)
{
	char *const arguments[] = { "ringtrace", "collect", RT_DRAW_FLAG, NULL };
	posix_spawn_file_actions_t actions;
	int err = posix_spawn_file_actions_init(&actions);

	if (err)
		return -err;
	err = posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO)
		      ?: posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	err = err ?: posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

static int await_drawing(const struct rt_collector *collector, pid_t pid)
{
	int status;

	for (int ms = 0; waitpid(pid, &status, WNOHANG) != pid; ms += TICK_MS) {
		if (ms >= MAX_DRAWING_MS || rt_collector_stops(collector, TICK_MS)) {
			kill(pid, SIGKILL);
			waitpid(pid, NULL, 0);
			return RT_DRAWING_TOO_SLOW;
		}
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : RT_DRAWING_FAILED;
}

/* An enum rt_drawing, or -errno. */
static int draw(const struct rt_collector *collector, const struct rt_query *query, int out)
{
	int ends[2], err;
	pid_t pid = 0;

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -errno;
	err = rt_write_all(ends[1], query, sizeof(*query)) ?: spawn(&pid, ends[0], out);
	close(ends[0]);
	close(ends[1]);
	return err ?: await_drawing(collector, pid);
}

/* The page waits on disk, where a slow browser costs no memory. */
static int draw_in_turn(struct rt_collector *collector, const struct rt_query *query,
			struct rt_part *page)
{
	int result;

	if (pthread_mutex_timedlock(&turn, &(struct timespec){ .tv_sec = time(NULL) + MAX_WAIT_S }))
		return RT_DRAWING_TOO_SLOW;
	result = rt_part_open(&collector->store, page) ?: draw(collector, query, page->fd);
	pthread_mutex_unlock(&turn);
	return result;
}

static enum MHD_Result reply(const struct rt_request *request, int result, int page)
{
	if (result == RT_DRAWN)
		return rt_reply_file(request, RT_HTML, page);
	if (result == RT_DRAWING_EMPTY)
		return rt_reply_line(
			request, MHD_HTTP_NOT_FOUND,
			"nothing is stored of that program, host and time; times are in UTC");
	if (result == RT_DRAWING_TOO_LARGE || result == RT_DRAWING_TOO_SLOW)
		return rt_reply_line(
			request, MHD_HTTP_SERVICE_UNAVAILABLE,
			result == RT_DRAWING_TOO_LARGE
				? "that takes more than the collector's --page-memory; choose one host or a shorter time"
				: "that takes too long; choose one host or a shorter time, or try later");
	if (result < 0)
		rt_ingest_note(result, "drawing a page");
	return rt_reply_line(request, MHD_HTTP_INTERNAL_SERVER_ERROR,
			     "the page could not be drawn; it needs some room on the store's disk");
}

enum MHD_Result rt_reply_view(const struct rt_request *request)
{
	struct rt_collector *collector = request->collector;
	struct rt_query query = { .memory = collector->options.page_memory };
	const char *wrong = parse(request, &query);
	struct rt_part page = { .fd = -1 };
	enum MHD_Result replied;
	int result;

	if (wrong)
		return rt_reply_line(request, MHD_HTTP_BAD_REQUEST, wrong);
	snprintf(query.store, sizeof(query.store), "%s", collector->store.path);
	result = draw_in_turn(collector, &query, &page);
	replied = reply(request, result, page.fd);
	rt_part_close(&collector->store, &page);
	return replied;
}
