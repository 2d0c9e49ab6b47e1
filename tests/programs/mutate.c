// SPDX-License-Identifier: MIT
/*
 * mutate FILE: reads the trace cut at every byte, and then with seeded damage. Prints how the
 * damaged ones ended, and fails where the reader breaks a promise.
 */
#include <ringtrace_reader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEEDS 1500
#define require(condition) ((condition) ? (void)0 : fail(#condition))

enum ending {
	COMPLETE,
	CUT,
	DAMAGED,
	REFUSED,
	ENDINGS
};

static uint8_t sound[1 << 16], bytes[sizeof(sound)];
static unsigned step;
static int fd;

static void fail(const char *condition)
{
	fprintf(stderr, "at step %u: %s\n", step, condition);
	exit(1);
}

static void check_nesting(void *context, const struct ringtrace_reader_value *value)
{
	int *depth = context;

	*depth += value->kind == RINGTRACE_READER_LIST || value->kind == RINGTRACE_READER_OBJECT;
	*depth -= value->kind == RINGTRACE_READER_END;
	require(*depth >= 0 && *depth <= 16);
	require(value->kind != RINGTRACE_READER_TEXT || strlen(value->text) < 2 * sizeof(sound));
}

static void use_event(struct ringtrace_reader *reader, const struct ringtrace_reader_event *event)
{
	const char *function, *module;
	int depth = 0;

	ringtrace_reader_fields(reader, check_nesting, &depth);
	require(!depth && !ringtrace_reader_labels(reader, check_nesting, &depth));
	for (size_t i = 0; i < event->depth; i++)
		require(!ringtrace_reader_frame(reader, i, &function, &module) && function &&
			module);
}

static enum ending read_trace(size_t size, int64_t from, size_t *events)
{
	char error[200] = "";
	struct ringtrace_reader_options options = { sizeof(options), .from_ns = from,
						    .error = error, .error_size = sizeof(error) };
	const struct ringtrace_reader_status *status;
	const struct ringtrace_reader_event *event;
	struct ringtrace_reader *reader;
	enum ending ending;
	int result;

	*events = 0;
	require(!ftruncate(fd, (off_t)size) && pwrite(fd, bytes, size, 0) == (ssize_t)size);
	if (ringtrace_reader_open_fd(&reader, fd, &options)) {
		require(*error);
		return REFUSED;
	}
	for (; (result = ringtrace_reader_next(reader, &event)) > 0; ++*events)
		use_event(reader, event);
	status = ringtrace_reader_get_status(reader);
	require(status->complete ? !result : *status->cause);
	ending = result ? DAMAGED : status->complete ? COMPLETE : CUT;
	ringtrace_reader_close(reader);
	return ending;
}

/* Each further byte gives no fewer events, and a cut is never taken for damage. */
static size_t cut_everywhere(size_t size)
{
	enum ending last = REFUSED;
	size_t before = 0, events = 0;

	memcpy(bytes, sound, size);
	for (step = 0; step <= size; step++, before = events) {
		enum ending now = read_trace(step, 0, &events);

		require(now <= last && now != DAMAGED && events >= before);
		/* zstd's checksum comes after the end marker. */
		require(now != COMPLETE || step + 4 * (*sound == 0x28) >= size);
		last = now;
	}
	require(last == COMPLETE);
	return events;
}

int main(int argc, char **argv)
{
	FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
	size_t size = file ? fread(sound, 1, sizeof(sound), file) : 0, events;
	unsigned endings[ENDINGS] = { 0 };
	unsigned short random[3] = { 0 };

	fd = memfd_create("trace", 0);
	require(size && size < sizeof(sound) && !fclose(file));
	printf("%zu", cut_everywhere(size));
	for (step = 0; step < SEEDS; step++) {
		memcpy(bytes, sound, size);
		/* Often a small number, as types and counts are. */
		for (unsigned left = 1 + step % 4; left; left--) {
			size_t at = nrand48(random) % size;

			bytes[at] = (nrand48(random) >> 8) % (step & 4 ? 256 : 27);
		}
		endings[read_trace(size, step & 8 ? 5000 : 0, &events)]++;
	}
	for (int ending = 0; ending < ENDINGS; ending++)
		printf(" %u", endings[ending]);
	return 0;
}
