// SPDX-License-Identifier: MIT
/* Events that are defined at run time, and dynamic ones. The first argument names the scene. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/dynamic_sites.h"
#include "tests/programs/expect.h"
#include "tests/programs/scenes.h"

#define FIELD(name, type) ((struct ringtrace_field){ name, RINGTRACE_TYPE_##type })
#define VALUE(name, type, data, size) \
	((struct ringtrace_value){ name, RINGTRACE_TYPE_##type, data, size })
#define U16_ARRAY (RINGTRACE_TYPE_U16 | RINGTRACE_TYPE_ARRAY)

RINGTRACE_EVENT(sites, declared, 9, RINGTRACE_VERBOSE, 0);

static const struct ringtrace_field mixed[] = { { "n", RINGTRACE_TYPE_U32 },
						{ "text", RINGTRACE_TYPE_STR },
						{ "list", U16_ARRAY } };
static const char payload[] = "\7\0\0\0Zoë\0\2\0\1\0\2\0";
static const size_t payload_size = sizeof(payload) - 1;

static struct ringtrace_provider_handle *provider;
static struct ringtrace_event_handle *event;

static void print_log(void *context, int level, const char *message)
{
	if (level <= RINGTRACE_WARNING)
		fprintf(context, "%s\n", message);
}

static struct ringtrace_provider_handle *new_provider(ringtrace_request_fn *callback)
{
	struct ringtrace_provider_options options = { sizeof(options), "Test-Dynamic", callback,
						      NULL };
	struct ringtrace_provider_handle *made;

	EXPECT(ringtrace_provider_create(&options, &made), 0);
	return made;
}

static struct ringtrace_event_options options_for(uint32_t id, const struct ringtrace_field *fields,
						  size_t count)
{
	return (struct ringtrace_event_options){ sizeof(struct ringtrace_event_options),
						 "made",
						 id,
						 RINGTRACE_INFO,
						 0x1,
						 fields,
						 count };
}

static int create(struct ringtrace_provider_handle *in, struct ringtrace_event_options options,
		  struct ringtrace_event_handle **made)
{
	return ringtrace_event_create(in, &options, made);
}

static int write_one(const char *name, struct ringtrace_value value)
{
	return ringtrace_write_dynamic(provider, name, RINGTRACE_INFO, 0x1, &value, 1);
}

/* Every way to write, with the payload cut at every byte. */
static void all(void)
{
	const struct ringtrace_value values[] = { VALUE("text", STR, "Zoë and more", 4),
						  VALUE("flag", BOOL, &(bool){ true }, 1),
						  { "list", U16_ARRAY, (uint16_t[]){ 1, 2 }, 4 },
						  VALUE("none", STR, NULL, 0) };
	char *bytes = (char *)payload;

	emit_sites();
	EXPECT(create(provider, options_for(1, mixed, 3), &event), 0);
	EXPECT(ringtrace_event_write(event, payload, payload_size), 0);
	for (size_t cut = 0; cut <= payload_size; cut++) {
		struct iovec pieces[] = { { bytes, cut },
					  { NULL, 0 },
					  { bytes + cut, payload_size - cut } };

		EXPECT(ringtrace_event_writev(event, pieces, 3), 0);
	}
	EXPECT(ringtrace_write_dynamic(provider, "told", RINGTRACE_INFO, 0x1, values, 4), 0);
	EXPECT(write_one("told", VALUE("n", I64, &(int64_t){ -5 }, 8)), 0);
	EXPECT(ringtrace_write_dynamic(provider, "detail", RINGTRACE_VERBOSE, 0x1, NULL, 0), 0);
	EXPECT(ringtrace_write_dynamic(provider, "other", RINGTRACE_INFO, 0x2, NULL, 0), 0);
	printf("%d %d %d %d %d\n", evaluations, ringtrace_event_enabled(event),
	       ringtrace_provider_enabled(provider, RINGTRACE_INFO, 0x1),
	       ringtrace_provider_enabled(provider, RINGTRACE_VERBOSE, 0x1),
	       ringtrace_provider_enabled(provider, RINGTRACE_INFO, 0x2));
}

/* The session comes after the definitions. */
static void late(void)
{
	EXPECT(create(provider, options_for(1, mixed, 3), &event), 0);
	EXPECT(ringtrace_event_enabled(event), false);
	puts("ready");
	fflush(stdout);
	getchar();
	EXPECT(ringtrace_event_delete(event), 0);
	all();
}

static void wrong_definitions(void)
{
	struct ringtrace_field many[RINGTRACE_MAX_FIELDS + 1] = { 0 };
	struct ringtrace_event_options options = options_for(2, NULL, 0);
	struct ringtrace_provider_handle *twin = new_provider(NULL);
	struct ringtrace_event_handle *other;
	char long_name[RINGTRACE_MAX_NAME + 2] = "";

	memset(long_name, 'x', RINGTRACE_MAX_NAME + 1);
	EXPECT(create(provider, options_for(1, mixed, 3), &other), -EEXIST);
	EXPECT(other == NULL, true);
	EXPECT(create(provider, options_for(1, mixed, 2), NULL), -EEXIST);
	EXPECT(create(twin, options_for(1, mixed, 2), NULL), -EEXIST);
	EXPECT(create(provider, options_for(9, mixed, 2), NULL), -EEXIST);
	EXPECT(create(twin, options_for(1, mixed, 3), &other), 0);
	EXPECT(ringtrace_provider_delete(twin), 0);
	EXPECT(ringtrace_event_write(other, payload, payload_size), -ESRCH);
	EXPECT(create(twin, options, NULL), -ESRCH);
	EXPECT(create((void *)event, options, NULL), -ESRCH);

	EXPECT(create(provider, options_for(65536, NULL, 0), NULL), -EINVAL);
	EXPECT(create(provider, options_for(2, NULL, 1), NULL), -EINVAL);
	EXPECT(create(provider, options_for(2, many, RINGTRACE_MAX_FIELDS + 1), NULL), -EINVAL);
	EXPECT(create(provider, options_for(2, &FIELD(NULL, U8), 1), NULL), -EINVAL);
	EXPECT(create(provider, options_for(2, &FIELD(long_name, U8), 1), NULL), -EINVAL);
	EXPECT(create(provider, options_for(2, &FIELD("a", ARRAY), 1), NULL), -EINVAL);
	many[0] = many[1] = FIELD("a", U8);
	EXPECT(create(provider, options_for(2, many, 2), NULL), -EINVAL);
	options.level = 6;
	EXPECT(create(provider, options, NULL), -EINVAL);
	options.size = 8;
	EXPECT(create(provider, options, NULL), -EINVAL);
	EXPECT(ringtrace_event_create(provider, NULL, NULL), -EINVAL);
}

/* Returns how many count as lost. */
static size_t wrong_payloads(void)
{
	static const char zeros[RINGTRACE_MAX_PAYLOAD + 1];
	struct iovec pieces[RINGTRACE_MAX_PIECES + 1] = { { (void *)payload, payload_size } };

	for (size_t size = 0; size < payload_size; size++)
		EXPECT(ringtrace_event_write(event, payload, size), -EINVAL);
	EXPECT(ringtrace_event_write(event, payload, payload_size + 1), -EINVAL);
	EXPECT(ringtrace_event_write(event, NULL, payload_size), -EINVAL);
	EXPECT(ringtrace_event_write(event, zeros, SIZE_MAX), -EMSGSIZE);
	EXPECT(ringtrace_event_writev(event, NULL, 1), -EINVAL);
	EXPECT(ringtrace_event_writev(event, pieces, RINGTRACE_MAX_PIECES + 1), -EINVAL);
	EXPECT(write_one("v", VALUE("n", U32, zeros, 8)), -EINVAL);
	EXPECT(write_one("v", VALUE("n", U32, NULL, 4)), -EINVAL);
	EXPECT(write_one("v", VALUE("n", STR, "a\0b", 3)), -EINVAL);
	EXPECT(write_one("v", VALUE("n", ARRAY, zeros, 1)), -EINVAL);
	EXPECT(write_one("v", (struct ringtrace_value){ "n", U16_ARRAY, zeros, 3 }), -EINVAL);
	EXPECT(write_one("v", VALUE("n", U8 | RINGTRACE_TYPE_ARRAY, zeros, 40000)), -EMSGSIZE);
	EXPECT(write_one("v", VALUE(NULL, U8, zeros, 1)), -EINVAL);
	EXPECT(write_one(NULL, VALUE("n", U8, zeros, 1)), -EINVAL);
	EXPECT(ringtrace_write_dynamic(provider, "v", RINGTRACE_INFO, 0, NULL, 1), -EINVAL);
	return payload_size + 14;
}

static void misuse(void)
{
	errno = EDOM;
	EXPECT(create(provider, options_for(1, mixed, 3), &event), 0);
	wrong_definitions();
	printf("%zu\n", wrong_payloads());
	EXPECT(errno, EDOM);
	EXPECT(ringtrace_event_write(event, payload, payload_size), 0);
	EXPECT(ringtrace_event_write(NULL, payload, payload_size), -ESRCH);
	EXPECT(ringtrace_event_write((void *)provider, payload, payload_size), -ESRCH);
	EXPECT(ringtrace_event_delete(event), 0);
	EXPECT(ringtrace_event_delete(event), -ESRCH);
	EXPECT(create(provider, options_for(1, mixed, 3), NULL), 0);
	EXPECT(ringtrace_event_enabled(event), false);
	EXPECT(ringtrace_event_write(event, payload, payload_size), -ESRCH);
	EXPECT(ringtrace_provider_delete(provider), 0);
	EXPECT(ringtrace_provider_enabled(provider, RINGTRACE_INFO, 0), false);
	EXPECT(write_one("v", VALUE("n", U8, "", 1)), -ESRCH);
}

static void write_state(void *context, const struct ringtrace_request *request)
{
	(void)context;
	if (request->command == RINGTRACE_COMMAND_CAPTURE_STATE && event)
		EXPECT(ringtrace_event_write(event, payload, payload_size), 0);
}

static void closing(void)
{
	provider = new_provider(write_state);
	EXPECT(create(provider, options_for(1, mixed, 3), &event), 0);
	EXPECT(ringtrace_provider_delete(provider), 0);
}

static bool done;
static unsigned long written, refused;

static void *write_until_done(void *unused)
{
	while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
		int err = ringtrace_event_write(__atomic_load_n(&event, __ATOMIC_ACQUIRE), payload,
						payload_size);

		EXPECT(!err || err == -ESRCH, true);
		__atomic_fetch_add(err ? &refused : &written, 1, __ATOMIC_RELAXED);
		err = ringtrace_write_dynamic(__atomic_load_n(&provider, __ATOMIC_ACQUIRE), "told",
					      RINGTRACE_INFO, 0, NULL, 0);
		EXPECT(!err || err == -ESRCH, true);
		sched_yield();
	}
	return unused;
}

/* Each handle's place is taken at once by an event that the writers' payload does not fit. */
static void race(void)
{
	pthread_t threads[3];

	for (size_t i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, write_until_done, NULL);
	for (int round = 0; round < 3000 || __atomic_load_n(&written, __ATOMIC_RELAXED) < 1000;
	     round++) {
		struct ringtrace_event_handle *next;

		EXPECT(create(provider, options_for(1, mixed, 3), &next), 0);
		__atomic_store_n(&event, next, __ATOMIC_RELEASE);
		if (round % 16 == 0)
			sched_yield();
		EXPECT(round % 2 ? ringtrace_event_delete(next) : 0, 0);
		EXPECT(create(provider, options_for(2, mixed, 1), NULL), 0);
		EXPECT(ringtrace_provider_delete(provider), 0);
		__atomic_store_n(&provider, new_provider(NULL), __ATOMIC_RELEASE);
	}
	while (!__atomic_load_n(&refused, __ATOMIC_RELAXED))
		sched_yield();
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

/* So many kinds that their ids collide; two layouts take turns. */
static void kinds(int count)
{
	for (int i = 0; i < count; i++) {
		char name[32];
		int size = snprintf(name, sizeof(name), "kind%d", i);

		EXPECT(write_one(name,
				 i % 2 ? VALUE("n", I32, &i, 4) : VALUE("s", STR, name, size)),
		       i < RINGTRACE_MAX_DEFINITIONS ? 0 : -ENOSPC);
	}
	EXPECT(write_one("kind1", VALUE("n", I32, &(int){ 1 }, 4)), 0);
	EXPECT(create(provider, options_for(1, mixed, 3), NULL), 0);
}

/* Deleting makes no room for other definitions, and making a known one again takes none. */
static void definitions(void)
{
	for (uint32_t id = 0; id < RINGTRACE_MAX_DEFINITIONS; id++) {
		EXPECT(create(provider, options_for(100 + id, NULL, 0), &event), 0);
		EXPECT(ringtrace_event_delete(event), 0);
	}
	EXPECT(create(provider, options_for(1, NULL, 0), &event), -ENOSPC);
	EXPECT(create(provider, options_for(100, NULL, 0), &event), 0);
}

static __attribute__((noinline)) void stacks(void)
{
	struct ringtrace_event_options options = options_for(1, NULL, 0);

	options.level |= RINGTRACE_STACK;
	EXPECT(create(provider, options, &event), 0);
	EXPECT(ringtrace_event_write(event, NULL, 0), 0);
	EXPECT(ringtrace_write_dynamic(provider, "told", options.level, 0, NULL, 0), 0);
	ringtrace_emit_dynamic(sites, "site", RINGTRACE_INFO | RINGTRACE_STACK, 0);
	EXPECT(ringtrace_event_delete(event), 0);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { { "all", all },
					       { "late", late },
					       { "misuse", misuse },
					       { "closing", closing },
					       { "race", race },
					       { "stacks", stacks },
					       { "definitions", definitions },
					       { 0 } };

	ringtrace_set_log(print_log, stderr);
	EXPECT(ringtrace_init(NULL), 0);
	provider = new_provider(NULL);
	if (argc == 2)
		play(scenes, argv[1]);
	if (argc == 3)
		kinds((int)strtol(argv[2], NULL, 10));
	return ringtrace_shutdown();
}
