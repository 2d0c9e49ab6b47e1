// SPDX-License-Identifier: MIT
/* Uses activities and spans, rightly and wrongly: spans CASE [ARGUMENT...] */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <ringtrace.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/scenes.h"

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

RINGTRACE_PROVIDER(shop, "Shop");
RINGTRACE_PROVIDER(detail, "Detail");
RINGTRACE_EVENT(shop, note, 1, RINGTRACE_INFO, 0x1, (str, text));
RINGTRACE_EVENT(shop, count, 2, RINGTRACE_INFO, 0x1, (u64, number));
RINGTRACE_EVENT(shop, blob, 3, RINGTRACE_INFO | RINGTRACE_STACK, 0x1, (bytes, a), (bytes, b));
RINGTRACE_SPAN(shop, request, 10, RINGTRACE_INFO, 0x1, (str, path));
RINGTRACE_SPAN(shop, query, 12, RINGTRACE_INFO, 0x1, (u32, table), (u64, key), (u64, limit));
RINGTRACE_SPAN(shop, traced, 14, RINGTRACE_INFO | RINGTRACE_STACK, 0x1);
RINGTRACE_SPAN(detail, step, 1, RINGTRACE_VERBOSE, 0x1, (u32, number));

#define NOTE(text) ringtrace_emit(shop, note, text)

static char **arguments;

static bool is_in(const struct ringtrace_span *span)
{
	struct ringtrace_activity now, none = { 0 };

	ringtrace_activity_get(&now);
	return !memcmp(&now, span ? &span->context.activity : &none, sizeof(now));
}

static void on_a_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, function, argument) && !pthread_join(thread, NULL));
}

static void activities(void)
{
	struct ringtrace_activity first = { "0123456789abcdef" }, second, other;

	ringtrace_activity_create(&second);
	ringtrace_activity_create(&other);
	CHECK(memcmp(&second, &other, sizeof(other)) != 0 && is_in(NULL));
	ringtrace_emit_related(&first, shop, note, "only related");
	ringtrace_activity_set(&first);
	for (int i = 0; i < 3; i++)
		ringtrace_emit(shop, count, i);
	ringtrace_activity_swap(&second);
	CHECK(!memcmp(&second, &first, sizeof(first)));
	ringtrace_emit_related(&second, shop, note, "both");
	NOTE("second");
	ringtrace_activity_relate(&first);
	ringtrace_emit_related(NULL, shop, note, "unrelated");
	NOTE("related still");
	ringtrace_activity_relate(NULL);
	ringtrace_activity_set(NULL);
	for (int i = 3; i < 6; i++)
		ringtrace_emit(shop, count, i);
}

static void nested(void)
{
	char header[RINGTRACE_TRACEPARENT_SIZE];
	struct ringtrace_context caller;
	struct ringtrace_span named;

	ringtrace_context_parse(&caller, arguments[0]);
	{
		ringtrace_scope_from(&caller, shop, request, "/cart");
		NOTE("in request");
		{
			ringtrace_scope(shop, query, 7, 8, 9);
			CHECK(!ringtrace_context_format(NULL, header));
			usleep(20000);
		}
		CHECK(!ringtrace_span_start_named(&named, NULL, "GET /café"));
		CHECK(!ringtrace_span_stop(&named));
	}
	NOTE("outside");
	puts(header);
}

static void headers(void)
{
	for (char **given = arguments; *given; given++) {
		char header[RINGTRACE_TRACEPARENT_SIZE];
		struct ringtrace_context context;
		int err = ringtrace_context_parse(&context, *given);

		CHECK(ringtrace_context_format(&context, header) == (err ? -ENOENT : 0));
		puts(header);
	}
}

static void *take_up(void *span)
{
	NOTE("before");
	CHECK(!ringtrace_span_enter(span));
	NOTE("entered");
	CHECK(!ringtrace_span_stop(span));
	NOTE("after");
	return NULL;
}

static void *help(void *context)
{
	ringtrace_context_swap(context);
	{
		ringtrace_scope(shop, query, 1, 2, 3);
	}
	ringtrace_context_swap(context);
	CHECK(is_in(NULL));
	return NULL;
}

static void moved(void)
{
	struct ringtrace_context context;
	struct ringtrace_span span, copy;

	ringtrace_span_start(&span, shop, request, "/moved");
	ringtrace_context_get(&context);
	on_a_thread(help, &context);
	CHECK(!ringtrace_span_leave(&span));
	NOTE("left");
	copy = span;
	memset(&span, 0xff, sizeof(span));
	on_a_thread(take_up, &copy);
}

static void *stop_elsewhere(void *span)
{
	CHECK(ringtrace_span_stop(span) == -EILSEQ && is_in(NULL));
	return NULL;
}

static void stop_out_of_order(void)
{
	struct ringtrace_span outer, a, b, c, d;

	ringtrace_span_start(&outer, shop, request, "outer");
	ringtrace_span_start(&a, shop, request, "a");
	ringtrace_span_start(&b, shop, request, "b");
	CHECK(ringtrace_span_stop(&a) == -EILSEQ && is_in(&outer));
	ringtrace_span_start(&c, shop, request, "c");
	ringtrace_span_start(&d, shop, request, "d");
	CHECK(ringtrace_span_stop(&b) == -EILSEQ && is_in(&d));
	CHECK(ringtrace_span_enter(&d) == -EBUSY && !ringtrace_span_stop(&d));
	on_a_thread(stop_elsewhere, &c);
	CHECK(ringtrace_span_stop(&outer) == -EILSEQ && is_in(NULL));
}

static void recurse(int depth)
{
	struct ringtrace_span span;

	ringtrace_span_start(&span, shop, query, depth, 0, 0);
	if (depth)
		recurse(depth - 1);
	CHECK(is_in(&span) && !ringtrace_span_stop(&span));
}

static void misuse(void)
{
	struct ringtrace_span span = { 0 };

	errno = EDOM;
	CHECK(ringtrace_span_stop(&span) == -EINVAL && ringtrace_span_stop(NULL) == -EINVAL);
	memset(&span, 0xa5, sizeof(span));
	CHECK(ringtrace_span_stop(&span) == -EINVAL && ringtrace_span_enter(&span) == -EINVAL);
	CHECK(ringtrace_span_start_named(&span, NULL, NULL) == -EINVAL && is_in(NULL));
	ringtrace_span_start(&span, shop, request, "twice");
	CHECK(!ringtrace_span_leave(&span) && ringtrace_span_leave(&span) == -EINVAL);
	CHECK(!ringtrace_span_stop(&span) && ringtrace_span_stop(&span) == -EINVAL);
	CHECK(errno == EDOM);
	stop_out_of_order();
	recurse(39);
}

/* A span's memory is not cleared for it, and a root leaves most of it as it was. */
static void start_in_dirt(struct ringtrace_span *span, uint64_t key)
{
	memset(span, 0xa5, sizeof(*span));
	ringtrace_span_start(span, shop, query, 0, key, 0);
}

/* Outermost spans, which end in every way. More are open at once than the flusher remembers. */
static void roots(void)
{
	static struct ringtrace_span open[1500];
	struct ringtrace_span root, inner;
	uint64_t key = 0;

	for (size_t i = 0; i < sizeof(open) / sizeof(*open); i++) {
		start_in_dirt(&root, key);
		ringtrace_emit(shop, count, key++);
		CHECK(is_in(&root) && !ringtrace_span_stop(&root) && is_in(NULL));
		start_in_dirt(&open[i], key++);
		CHECK(!ringtrace_span_leave(&open[i]) && is_in(NULL));
	}
	for (size_t i = 0; i < sizeof(open) / sizeof(*open); i++)
		CHECK((i % 2 || !ringtrace_span_enter(&open[i])) && !ringtrace_span_stop(&open[i]));
	start_in_dirt(&root, key);
	ringtrace_span_start(&inner, detail, step, 0);
	CHECK(ringtrace_span_stop(&root) == -EILSEQ && is_in(NULL));
	CHECK(ringtrace_span_stop(&inner) == -EILSEQ);
	NOTE("outside");
}

static void limits(void)
{
	static char bytes[RINGTRACE_MAX_ELEMENTS];
	struct ringtrace_span span;

	ringtrace_scope(shop, traced);
	for (int extra = 0; extra < 2; extra++)
		ringtrace_emit(shop, blob, bytes, sizeof(bytes), bytes,
			       RINGTRACE_MAX_PAYLOAD - 4 - sizeof(bytes) + extra);
	CHECK(!ringtrace_span_start_named(&span, NULL, arguments[0]));
	CHECK(!ringtrace_span_stop(&span));
}

static void filtered(void)
{
	int evaluated = 0;

	ringtrace_scope(shop, request, "/");
	ringtrace_scope(detail, step, ++evaluated);
	NOTE("in step");
	ringtrace_scope(shop, query, evaluated, 0, 0);
}

static void sessions(void)
{
	struct ringtrace_options options = { sizeof(options), .output = arguments[0] };
	struct ringtrace_session *session;
	struct ringtrace_span early, late;

	ringtrace_span_start(&early, shop, request, "early");
	usleep(30000);
	CHECK(!ringtrace_session_start(&options, &session));
	NOTE("in early");
	CHECK(!ringtrace_span_stop(&early));
	ringtrace_span_start(&late, shop, request, "late");
	CHECK(!ringtrace_session_stop(session, NULL));
	usleep(30000);
	options.output = arguments[1];
	CHECK(!ringtrace_session_start(&options, &session));
	CHECK(!ringtrace_span_stop(&late));
	CHECK(!ringtrace_session_stop(session, NULL));
}

static void forked(void)
{
	char header[RINGTRACE_TRACEPARENT_SIZE];
	struct ringtrace_context none = { 0 };
	int status = 0;
	pid_t child;

	ringtrace_scope(shop, request, "/fork");
	child = fork();
	ringtrace_scope(shop, query, !child, 0, 0);
	ringtrace_scope_from(&none, detail, step, 0);
	ringtrace_context_format(NULL, header);
	puts(header);
	CHECK(!child || (waitpid(child, &status, 0) == child && !status));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "activities", activities },
					       { "nested", nested },
					       { "headers", headers },
					       { "moved", moved },
					       { "misuse", misuse },
					       { "limits", limits },
					       { "filtered", filtered },
					       { "sessions", sessions },
					       { "forked", forked },
					       { "roots", roots },
					       { 0 } };

	arguments = argv + 2;
	CHECK(argc >= 2 && !ringtrace_init(NULL));
	play(scenes, argv[1]);
	return !is_in(NULL);
}
