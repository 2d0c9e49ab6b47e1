// SPDX-License-Identifier: MIT
/* pprof's gzipped protocol buffer. Messages that follow each other merge, so it is streamed. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "nettrace/read_values.h"
#include "nettrace/text.h"
#include "user/export/export.h"
#include "user/export/pprof.pb-c.h"

#define GZIP_WINDOW (16 + MAX_WBITS)
#define CHUNK 65536

struct pprof {
	FILE *out;
	const struct rt_profile *profile;
	int64_t period; /* the ns that a unit of weight stands for, if it is a sample */
	z_stream gzip;
	struct nt_buffer packed, locations, utf16, utf8;
	struct nt_table texts, modules, functions; /* those written */
	bool failed;
};

static void compress_packed(struct pprof *pprof, int flush)
{
	uint8_t chunk[CHUNK];

	pprof->gzip.next_in = pprof->packed.data;
	pprof->gzip.avail_in = pprof->packed.size;
	do {
		pprof->gzip.next_out = chunk;
		pprof->gzip.avail_out = sizeof(chunk);
		deflate(&pprof->gzip, flush);
		fwrite(chunk, 1, sizeof(chunk) - pprof->gzip.avail_out, pprof->out);
	} while (!pprof->gzip.avail_out);
	pprof->packed.size = 0;
}

static void put(struct pprof *pprof, const Pprof__Profile *part)
{
	uint8_t *at = nt_buffer_extend(&pprof->packed, pprof__profile__get_packed_size(part));

	if (at)
		pprof__profile__pack(part, at);
	pprof->failed |= !at;
	if (pprof->packed.size >= CHUNK)
		compress_packed(pprof, Z_NO_FLUSH);
}

/* Sets @index to the key's. Returns whether the key is new. */
static bool add(struct pprof *pprof, struct nt_table *table, const void *key, size_t size,
		uint64_t *index)
{
	uint32_t known = table->count;
	int found = nt_table_intern(table, key, size);

	pprof->failed |= found < 0;
	*index = found;
	return table->count > known;
}

/* Parsers refuse a string that is not UTF-8. The way through UTF-16 mends it. */
static char *valid_utf8(struct pprof *pprof, const char *text)
{
	size_t size = strlen(text);
	uint8_t *units;

	nt_buffer_clear(&pprof->utf16);
	nt_buffer_clear(&pprof->utf8);
	units = nt_buffer_extend(&pprof->utf16, 2 * (size + 1));
	if (units)
		nt_put_utf16_as_utf8(&pprof->utf8, units,
				     nt_utf16_from_utf8(units, (const uint8_t *)text, size) -
					     units);
	pprof->failed |= !units || pprof->utf8.failed;
	return pprof->failed ? "" : (char *)pprof->utf8.data;
}

static int64_t text_id(struct pprof *pprof, const char *text)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	uint64_t index;

	if (add(pprof, &pprof->texts, text, strlen(text), &index)) {
		part.texts = (char *[]){ valid_utf8(pprof, text) };
		part.n_texts = 1;
		put(pprof, &part);
	}
	return (int64_t)index;
}

static uint64_t mapping_id(struct pprof *pprof, const char *module)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	uint64_t index;

	if (add(pprof, &pprof->modules, module, strlen(module), &index)) {
		mapping.id = index + 1;
		mapping.file = text_id(pprof, module);
		mapping.has_functions = true;
		part.mappings = (Pprof__Mapping *[]){ &mapping };
		part.n_mappings = 1;
		put(pprof, &part);
	}
	return index + 1;
}

/* A function has one location, with the same id. */
static void put_function(struct pprof *pprof, uint64_t id, struct rt_function named)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	function.id = location.id = line.function = id;
	function.name = text_id(pprof, named.name);
	location.mapping = mapping_id(pprof, named.module);
	location.lines = (Pprof__Line *[]){ &line };
	part.functions = (Pprof__Function *[]){ &function };
	part.locations = (Pprof__Location *[]){ &location };
	part.n_functions = part.n_locations = location.n_lines = 1;
	put(pprof, &part);
}

static uint64_t location_id(struct pprof *pprof, uint32_t function)
{
	uint64_t index;

	if (add(pprof, &pprof->functions, &function, sizeof(function), &index))
		put_function(pprof, index + 1, rt_profile_function(pprof->profile, function));
	return index + 1;
}

static void put_sample(struct pprof *pprof, struct rt_stack stack)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label label = PPROF__LABEL__INIT;

	/* pprof takes the first mapping for the program's. */
	if (!pprof->modules.count)
		mapping_id(pprof, stack.process);
	nt_buffer_clear(&pprof->locations);
	for (size_t i = 0; i < stack.depth; i++)
		nt_put_uint(&pprof->locations, location_id(pprof, stack.functions[i]), 8);
	pprof->failed |= pprof->locations.failed;
	label.key = text_id(pprof, "process");
	label.text = text_id(pprof, stack.process);
	sample.locations = (uint64_t *)pprof->locations.data;
	sample.n_locations = pprof->locations.size / 8;
	sample.values = (int64_t[]){ stack.weight, stack.weight * pprof->period };
	sample.n_values = pprof->period ? 2 : 1;
	sample.labels = (Pprof__Label *[]){ &label };
	part.samples = (Pprof__Sample *[]){ &sample };
	part.n_samples = sample.n_labels = 1;
	put(pprof, &part);
}

static Pprof__Measure measure(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;

	measure.name = text_id(pprof, name);
	measure.unit = text_id(pprof, unit);
	return measure;
}

/* Pyroscope takes any measure with "cpu" in its name for CPU time. */
static void put_measures(struct pprof *pprof)
{
	const struct rt_profile_type *type = &rt_profile_types[pprof->profile->kind];
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Measure weight, time;

	weight = measure(pprof, type->pprof_name, type->pprof_unit);
	time = pprof->period ? measure(pprof, "cpu", "nanoseconds") : weight;
	part.measures = (Pprof__Measure *[]){ &weight, &time };
	part.n_measures = pprof->period ? 2 : 1;
	part.period_measure = &time;
	part.period = pprof->period ?: 1;
	put(pprof, &part);
}

static void put_extent(struct pprof *pprof, const struct rt_trace *trace)
{
	struct timespec start = trace->inputs[0]->header.start_utc;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	int64_t from = trace->filter.from, comment;
	char text[48];

	part.start_ns = (int64_t)((uint64_t)start.tv_sec * 1000000000 + start.tv_nsec + from);
	part.duration_ns = trace->end > from ? trace->end - from : 0;
	if (trace->lost) {
		snprintf(text, sizeof(text), "events lost: %" PRIu64, trace->lost);
		comment = text_id(pprof, text);
		part.comments = &comment;
		part.n_comments = 1;
	}
	put(pprof, &part);
}

static int finish(struct pprof *pprof)
{
	compress_packed(pprof, Z_FINISH);
	deflateEnd(&pprof->gzip);
	nt_buffer_free(&pprof->packed);
	nt_buffer_free(&pprof->locations);
	nt_buffer_free(&pprof->utf16);
	nt_buffer_free(&pprof->utf8);
	nt_table_free(&pprof->texts);
	nt_table_free(&pprof->modules);
	nt_table_free(&pprof->functions);
	return pprof->failed ? -ENOMEM : 0;
}

int rt_pprof_write_part(FILE *out, const struct rt_profile *profile, const struct rt_trace *trace,
			uint32_t *next_stack, size_t max_stacks, size_t max_bytes)
{
	struct pprof pprof = { .out = out, .profile = profile };

	if (deflateInit2(&pprof.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
		return -ENOMEM;
	if (profile->kind == RT_PROFILE_CPU)
		pprof.period = (int64_t)rt_sample_period(trace->inputs[0]);
	text_id(&pprof, "");
	put_measures(&pprof);
	put_extent(&pprof, trace);
	while (*next_stack < profile->stacks.count && !pprof.failed) {
		struct rt_stack stack = rt_profile_stack(profile, (*next_stack)++);

		if (!stack.weight)
			continue;
		put_sample(&pprof, stack);
		if (!--max_stacks || pprof.gzip.total_in + pprof.packed.size >= max_bytes)
			break;
	}
	return finish(&pprof);
}

int rt_export_pprof(FILE *out, const struct rt_conversion *conversion)
{
	rt_profile_read(conversion->profile, conversion->trace);
	return rt_pprof_write_part(out, conversion->profile, conversion->trace, &(uint32_t){ 0 },
				   SIZE_MAX, SIZE_MAX);
}
