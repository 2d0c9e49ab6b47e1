// SPDX-License-Identifier: MIT
/*
 * A ring set, as the recorder, the finisher or `recover` reads it. An input is a byte of settings,
 * and then what a program does: it declares, appends, overwrites what it must not, and lets the
 * recorder have a pass.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "nettrace/clr.h"
#include "nettrace/write/definitions.h"
#include "ring/overflow.h"
#include "tests/fuzz/read_back.h"
#include "user/protocol/records/runtimes.h"
#include "user/protocol/records/schema.h"
#include "user/tools/cli/recover/recover.h"

#define CPUS 2
#define LARGE_RING (256 << 10)
#define START (1000 * RT_SECOND)
#define PASS_NS 50000
#define TICKS_PER_NS 2
#define PID 4242

enum setting {
	RECOVER = 1,
	ATOMIC = 2,
	LARGE = 4,
	SAMPLED = 8,
	RESUME = 16,
	OVERFLOW = 32 /* not with RECOVER, as ring files have none */
};
enum deed {
	DECLARE,
	APPEND,
	APPEND_MANY,
	OVERWRITE,
	PASS,
	DEEDS
};

/* An append's operands. Its payload follows as a part. */
struct record {
	uint8_t ring, schema;
	uint16_t flags; /* the thread id's upper half */
	uint16_t stamp; /* from the pass's start: in ns if it is odd, else in ticks */
};

struct program {
	unsigned settings;
	int fd;
	struct ring_set set;
	struct rt_journal *journal;
	uint64_t heads[2 * CPUS + 1];
	uint64_t appended; /* records that must come out as an event or a loss */
	bool damaged;

	struct rt_ring_source *source; /* NULL while nobody records */
	struct rt_profile_source profile;
	struct nt_writer *writer;
	struct rt_buffer trace;
	struct nt_totals totals;
};

static uint64_t now;

/* The same input must take the same path. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	(void)clock;
	*time = (struct timespec){ now / RT_SECOND, now % RT_SECOND };
	return 0;
}

/* The real profiler would look into the process. */
const struct rt_profiler_ops *rt_profiler_loaded(void)
{
	return NULL;
}

const char *rt_profiler_failure(void)
{
	return "it is not wanted";
}

static void submit(struct rt_profiler *profiler, const struct rt_sample *sample, size_t size)
{
	require(profiler && sample->pid == PID);
	require(sample->kind == RT_SAMPLE_FUNCTION
			? size >= sizeof(*sample)
			: size == sizeof(*sample) +
					  (sample->user_depth + sample->activity_words) * 8);
	fuzz_touch(sample, size);
}

static uint64_t drain(struct rt_profiler *profiler, struct rt_profiler_output *output,
		      uint64_t until, bool last)
{
	require(profiler && output && (until <= now || last));
	return until;
}

static void ignore(struct rt_profiler *profiler)
{
	require(profiler);
}

static void keep(void *context, const void *data, size_t size, const struct nt_totals *totals)
{
	struct program *program = context;

	rt_put(&program->trace, data, size);
	program->totals = *totals;
}

static void on_span(struct rt_flight *flight, const char *name, uint64_t duration)
{
	require(!flight && duration <= INT64_MAX);
	fuzz_touch(name, strlen(name));
}

static void start_recorder(struct program *program)
{
	static const struct rt_profiler_ops ops = {
		.submit = submit, .drain = drain, .forget = ignore, .introduce = ignore
	};

	program->profile = (struct rt_profile_source){ .cannot_name = true };
	if (program->settings & SAMPLED)
		program->profile = (struct rt_profile_source){
			.ops = &ops, .profiler = (void *)program, .method = "perf", .stream = -1
		};
	program->source = rt_ring_source_new(&program->set, PID);
	require(!nt_writer_open(&program->writer, &(struct nt_header){ .start = now }, keep,
				program));
}

static struct rt_ring_mark *marks_of(const struct program *program)
{
	return ((struct rt_commit *)(program->journal + 1))->rings;
}

/* As the finisher does, from marks that the program could overwrite. */
static void resume(struct program *program)
{
	struct rt_ring_source *source = rt_ring_source_new(&program->set, PID);

	if (rt_ring_source_resume(source, marks_of(program))) {
		rt_ring_source_free(program->source);
		program->source = source;
	} else {
		require(program->damaged);
		rt_ring_source_free(source);
	}
}

static void pass(struct program *program, bool boundary)
{
	struct ring_instant from = { TICKS_PER_NS * now, now };
	struct ring_instant to = { from.counter + TICKS_PER_NS * PASS_NS, now += PASS_NS };
	struct ring_span span = {
		from,
		to,
		to,
		{ { from.counter, TICKS_PER_NS * PASS_NS, from.ns,
		    (1ull << RING_SLOPE_BITS) / TICKS_PER_NS },
		  { from.ns | RING_STAMP_NS, PASS_NS, from.ns, 1ull << RING_SLOPE_BITS } },
	};
	struct rt_pass pass = { program->writer,
				&program->profile,
				span,
				.reached = now,
				.last = program->source->ended,
				.on_span = on_span };
	uint64_t reached;

	rt_ring_source_drain(program->source, &pass);
	rt_ring_source_mark(program->source, marks_of(program));
	reached = rt_profile_source_ops.drain(&program->profile.source, &pass);
	if (boundary) {
		rt_profile_source_ops.boundary(&program->profile.source, &pass, reached);
		nt_writer_boundary(program->writer, reached);
	} else {
		nt_writer_checkpoint(program->writer, reached, false);
	}
}

static void stop_recorder(struct program *program)
{
	if (program->settings & RESUME)
		resume(program);
	program->source->ended = true;
	pass(program, false);
	rt_ring_source_free(program->source);
	rt_jits_advance(&program->profile.jits, now);
	rt_jits_free(&program->profile.jits);
	nt_writer_close(program->writer);
}

/* False if it refuses the file. */
static bool recover(struct program *program)
{
	struct cli_survey survey = { 0 };
	struct rt_orphan_rings orphan;
	char path[32];
	int err;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", program->fd);
	err = rt_orphan_rings_open(&orphan, path);
	require(!err || program->damaged);
	if (!err) {
		FILE *out = open_memstream((char **)&program->trace.data, &program->trace.size);

		require(rt_orphan_rings_pending(&orphan) || !program->appended || program->damaged);
		require(!cli_orphan_rings_write(out, &orphan, &survey, &program->totals));
		require(fwrite(&(uint32_t){ nt_block_header(NT_BLOCK_END, 0) }, 4, 1, out));
		require(!fclose(out));
	}
	rt_orphan_rings_close(&orphan);
	return !err;
}

/* @size may be more than @payload has, which is then repeated. */
static void append(struct program *program, struct record record, struct fuzz_input payload,
		   size_t size)
{
	uint32_t rings = ring_count(&program->set.shape);
	struct ring ring = ring_set_ring(&program->set, record.ring % rings);
	uint64_t *head = &program->heads[record.ring % rings];
	struct ring_record *at = ring_record_at(&ring, *head);
	uint32_t tid = (uint32_t)record.flags << 16 | (PID + record.ring / rings);
	size_t length = ring_record_length(size);

	program->appended += !(tid & (RT_TID_RUNTIME | RT_TID_SWITCH));
	if (length > ring.max_length ||
	    ring_before(ring_room_end(ring.control->tail), *head + length)) {
		ring.control->lost++;
		return;
	}
	if (record.ring % rings > CPUS)
		require(ring_overflow_open(&program->set, &ring, *head, *head + length));
	program->damaged |= tid >> 30 || !record.schema;
	at->tag = ring_tag(tid, size) | record.schema;
	at->stamp = record.stamp + (record.stamp % 2 ? RING_STAMP_NS + now : TICKS_PER_NS * now);
	for (size_t done = 0; payload.size && done < size; done += payload.size)
		memcpy(at->payload + done, payload.data, MIN(payload.size, size - done));
	ring.control->head = *head = ring_advance(&ring, *head, length);
}

static void take_append(struct program *program, struct fuzz_input *input, bool many)
{
	uint64_t operands = fuzz_uint(input, sizeof(struct record));
	size_t count = many ? fuzz_uint(input, 1) : 1, size = many ? fuzz_uint(input, 2) : 0;
	struct fuzz_input payload = fuzz_part(input);
	struct record record;

	memcpy(&record, &operands, sizeof(record));
	for (; count--; record.stamp += 2)
		append(program, record, payload, size ?: payload.size);
}

/* The set's shape stays, as a larger one would only be refused or be slow. */
static void overwrite(struct program *program, struct fuzz_input *input)
{
	const struct ring_set *set = &program->set;
	const struct fuzz_input places[] = {
		{ (uint8_t *)&set->header->atomic, 40 },
		{ (uint8_t *)set->controls, (CPUS + 1) * sizeof(*set->controls) },
		{ set->schemas, 256 },
		{ set->data, CPUS * set->shape.ring_size + set->shape.spare_size },
		{ (uint8_t *)program->journal, rt_commit_offset(&set->shape, 2) },
		{ (uint8_t *)ring_set_ring(set, ring_count(&set->shape) - 1).control,
		  sizeof(*set->controls) },
	};
	struct fuzz_input place = places[fuzz_uint(input, 1) % COUNT(places)];
	size_t offset = 4 * fuzz_uint(input, 2) % (place.size - 4);

	memcpy((uint8_t *)place.data + offset, &(uint64_t){ fuzz_uint(input, 8) }, 8);
	program->damaged = true;
}

static void act(struct program *program, struct fuzz_input *input)
{
	unsigned byte = fuzz_uint(input, 1), deed = byte % DEEDS;

	if (deed == DECLARE) {
		struct fuzz_input schema = fuzz_part(input);

		if (program->set.header->schema_bytes < RING_SCHEMA_SPACE)
			ring_set_add_schema(&program->set, schema.data, schema.size);
	} else if (deed == OVERWRITE) {
		overwrite(program, input);
	} else if (deed != PASS) {
		take_append(program, input, deed == APPEND_MANY);
	} else if (program->source) {
		pass(program, byte != PASS);
	}
}

static void begin_journal(struct program *program)
{
	const struct ring_shape *shape = &program->set.shape;
	size_t size = rt_commit_offset(shape, 2);

	require(!ftruncate(program->fd, rt_journal_offset(shape) + size));
	program->journal = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, program->fd,
				rt_journal_offset(shape));
	*program->journal =
		(struct rt_journal){ RT_JOURNAL_MAGIC, RT_JOURNAL_VERSION, PID, .start = now };
	*(struct rt_commit *)(program->journal + 1) =
		(struct rt_commit){ .now = { TICKS_PER_NS * now, now } };
}

static void check_trace(const struct program *program)
{
	struct fuzz_input trace = { program->trace.data, program->trace.size };
	struct fuzz_reading reading = fuzz_read(trace, SIZE_MAX, NULL);

	require(reading.status.ending == NT_COMPLETE);
	require(!reading.status.disordered);
	require(!reading.mismatches);
	require(reading.events == program->totals.events);
	require(reading.status.lost == program->totals.lost);
	require(program->damaged || reading.events + reading.status.lost >= program->appended);
}

void fuzz_one(struct fuzz_input input)
{
	struct program program = { fuzz_uint(&input, 1), .fd = memfd_create("rings", 0) };
	uint32_t size = program.settings & LARGE ? LARGE_RING : RING_MIN_SIZE;
	bool overflows = (program.settings & (OVERFLOW | RECOVER)) == OVERFLOW;
	struct ring_shape shape = { CPUS, size, size, overflows ? LARGE_RING : 0 };
	uint8_t *guarded = NULL;

	now = START;
	require(!ring_set_create(&program.set, &shape, program.fd));
	require(!overflows || ring_overflow_map(&program.set));
	program.set.header->atomic = !!(program.settings & ATOMIC);
	begin_journal(&program);
	if (!(program.settings & RECOVER)) {
		program.set.data = guarded = calloc(CPUS + 1, size); /* where ASan sees its ends */
		start_recorder(&program);
	}
	while (input.size)
		act(&program, &input);
	if (program.source)
		stop_recorder(&program);
	if (program.source || recover(&program))
		check_trace(&program);
	rt_buffer_free(&program.trace);
	free(guarded);
	munmap(program.journal, rt_commit_offset(&program.set.shape, 2));
	ring_set_unmap(&program.set);
	close(program.fd);
}

static void put_declaration(struct rt_buffer *seed, const char *provider, const char *name,
			    unsigned flags, const struct ringtrace_field *fields)
{
	struct ringtrace_declaration declaration = {
		.provider = &(struct ringtrace_provider){ .name = provider },
		.name = name,
		.id = *name,
		.level = RINGTRACE_INFO | flags,
		.fields = fields,
	};
	size_t begin;

	rt_put_uint(seed, DECLARE, 1);
	begin = rt_begin_sized(seed);
	rt_schema_pack(seed, &declaration);
	rt_end_sized(seed, begin);
}

static void put_record(struct rt_buffer *seed, uint8_t schema, uint32_t flags, const void *payload,
		       size_t size)
{
	struct record record = { flags & RT_TID_RUNTIME ? CPUS : 0, schema, flags >> 16,
				 seed->size };

	rt_put_uint(seed, APPEND, 1);
	rt_put(seed, &record, sizeof(record));
	fuzz_put_part(seed, payload, size);
}

#define FIELDS(...) ((const struct ringtrace_field[]){ __VA_ARGS__, { 0 } })
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ })

static void put_events(struct rt_buffer *seed)
{
	static const char payload[] = "Zoë\0\2\0\1\0\2";

	put_declaration(seed, "A", "fixed", 0, FIELDS({ "n", RINGTRACE_TYPE_U64 }));
	put_declaration(seed, "A", "other", RINGTRACE_DYNAMIC_,
			FIELDS({ "s", RINGTRACE_TYPE_STR }, { "o", NT_OBJECT },
			       { "a", RINGTRACE_TYPE_U16 | RINGTRACE_TYPE_ARRAY }));
	for (int i = 0; i < 3; i++)
		put_record(seed, 1, 0, WORDS(i));
	rt_put_uint(seed, PASS, 1);
	put_record(seed, 2, 0, payload, sizeof(payload));
}

static void put_spans(struct rt_buffer *seed)
{
	put_declaration(seed, "A", "Start", RINGTRACE_START, (struct ringtrace_field[1]){ 0 });
	put_declaration(seed, RT_SPAN_PROVIDER, "aStop", RINGTRACE_STOP,
			FIELDS({ "ns", RINGTRACE_TYPE_U64 }, { "name", RINGTRACE_TYPE_STR }));
	put_declaration(seed, "A", "bStop", RINGTRACE_STOP, FIELDS({ "ns", RINGTRACE_TYPE_U64 }));
	for (int i = 0; i < 4; i++) {
		put_record(seed, 1, RT_TID_START | RT_TID_ROOT, WORDS(1, 3 + i));
		put_record(seed, 3, RT_TID_STOP | RT_TID_ROOT, WORDS(1, 3 + i, 100));
	}
	put_record(seed, 1, RT_TID_START | RT_TID_ROOT, WORDS(1, 2));
	put_record(seed, 1, RT_TID_START | RT_TID_REMOTE, WORDS(1, 2, 3, 4, 5, 6));
	put_record(seed, 1, RT_TID_RELATED | RT_TID_STACK,
		   WORDS(1, 0x1000, 1, 2, 3, 4, 5, 6, 7, 8));
	put_record(seed, 1, RT_TID_SWITCH, WORDS(1, 2));
	put_record(seed, 2, RT_TID_STOP | RT_TID_ROOT, WORDS(1, 2, 100, 0x67666564636261));
	put_record(seed, 2, RT_TID_STOP | RT_TID_FAILED,
		   WORDS(1, 2, 3, 4, 5, 6, 0x67666564636261, 100, 0x61));
}

static void put_code(struct rt_buffer *seed)
{
	const uint64_t one_line = 1 | 4ull << 32 | 4ull << 48, names = 0x632e6600622e61;

	put_declaration(seed, "A", "here", 0, (struct ringtrace_field[1]){ 0 });
	put_record(seed, 1, RT_TID_RUNTIME,
		   WORDS(RT_RUNTIME_CODE, 0, START, 0x1000, 0x1100, one_line, 7ull << 32, names));
	put_record(seed, 1, RT_TID_STACK, WORDS(2, 0x1010, 0x2000));
	rt_put_uint(seed, PASS, 1);
	put_record(seed, 1, RT_TID_RUNTIME,
		   WORDS(RT_RUNTIME_CODE, 0, 2 * START, 0x1000, 0x1001, 0));
}

static void put_heap(struct rt_buffer *seed)
{
	static const size_t rows[][2] = {
		{ NT_CLR_GC_START, sizeof(struct nt_clr_gc_start) },
		{ NT_CLR_TYPES, 6 },
		{ NT_CLR_NODES, 10 },
		{ NT_CLR_GC_END, sizeof(struct nt_clr_gc_end) },
	};

	for (size_t i = 0; i < COUNT(rows); i++)
		put_record(seed, 1, RT_TID_RUNTIME, (uint64_t[8]){ rows[i][0] },
			   sizeof(struct rt_runtime_head) + rows[i][1]);
}

void fuzz_make_seeds(void)
{
	static void (*const programs[])(struct rt_buffer *) = { put_events, put_spans, put_code,
								put_heap };
	static const uint8_t settings[] = { SAMPLED, ATOMIC | LARGE, RECOVER, RESUME, OVERFLOW };
	struct rt_buffer seed = { 0 };

	for (size_t i = 0; i < COUNT(programs) * COUNT(settings); i++) {
		rt_put_uint(&seed, settings[i % COUNT(settings)], 1);
		programs[i / COUNT(settings)](&seed);
		fuzz_seed(&seed);
	}
}
