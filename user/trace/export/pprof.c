// SPDX-License-Identifier: MIT
/* pprof's gzipped protocol buffer. Messages that follow each other merge, so it is streamed. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "user/trace/export/export.h"
#include "user/trace/export/pprof.pb-c.h"
#include "user/trace/export/protobuf.h"
#include "user/trace/model/spans.h"

#define GZIP_WINDOW (16 + MAX_WBITS)
#define CHUNK 65536
#define LABELS 5
/* Past these, the sums are written, and the texts are forgotten. */
#define MAX_SUMS 65536
#define MAX_TEXTS (1 << 20)

/* These are written last, when it is known what they have. */
struct mapping {
	uint32_t function; /* any in it */
	bool has_lines;
};

struct pprof {
	FILE *out;
	const struct rt_profile *profile;
	z_stream gzip;
	struct rt_buffer packed, utf8;
	rt_vector(uint64_t) locations;
	struct rt_dict texts, functions; /* those written */
	rt_vector(uint8_t) line_counts;	 /* of the locations written, by their innermost function */
	rt_map(struct mapping) mappings; /* by the model's number and the module's name */
	char program[NAME_MAX];		 /* the first row's process */
	uint64_t forgotten_texts;
	bool failed;

	struct rt_spans spans;
	rt_map(struct rt_pprof_row) rows; /* by activity, stack and tag */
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
	rt_protobuf_put(&pprof->packed, &part->base);
	pprof->failed |= pprof->packed.failed;
	if (pprof->packed.size >= CHUNK)
		compress_packed(pprof, Z_NO_FLUSH);
}

/* Sets @index to the key's. Returns whether the key is new. */
static bool add(struct pprof *pprof, struct rt_dict *table, const void *key, size_t size,
		uint64_t *index)
{
	uint32_t known = table->count;
	int found = rt_dict_intern(table, key, size);

	pprof->failed |= found < 0;
	*index = found;
	return table->count > known;
}

static int64_t text_id(struct pprof *pprof, const char *text)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	uint64_t index;

	if (pprof->texts.count == MAX_TEXTS) {
		pprof->forgotten_texts += MAX_TEXTS;
		rt_dict_free(&pprof->texts);
	}
	if (add(pprof, &pprof->texts, text, strlen(text), &index)) {
		part.texts = (char *[]){ rt_protobuf_text(&pprof->utf8, text) };
		part.n_texts = 1;
		put(pprof, &part);
	}
	return (int64_t)(pprof->forgotten_texts + index);
}

static struct rt_frame_mapping mapping_at(const struct pprof *pprof, uint32_t index)
{
	struct rt_function function =
		rt_profile_function(pprof->profile, rt_map_at(&pprof->mappings, index)->function);

	return function.mapping
		       ? rt_stacks_mapping(&pprof->profile->stacks, function.mapping)
		       : (struct rt_frame_mapping){ .path = function.module, .build_id = "" };
}

static void put_mapping(struct pprof *pprof, uint32_t index, struct rt_frame_mapping from)
{
	const struct mapping *known =
		index < pprof->mappings.dict.count ? rt_map_at(&pprof->mappings, index) : NULL;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	mapping.id = index + 1;
	mapping.start = from.start;
	mapping.end = from.end;
	mapping.file_offset = from.file_offset;
	mapping.file = text_id(pprof, from.path);
	mapping.build_id = text_id(pprof, from.build_id);
	mapping.has_functions = true;
	mapping.has_files = mapping.has_lines = mapping.has_inlined = known && known->has_lines;
	part.mappings = (Pprof__Mapping *[]){ &mapping };
	part.n_mappings = 1;
	put(pprof, &part);
}

/* pprof takes the first for the program's. If none is called like that, an empty one stands in. */
static void put_mappings(struct pprof *pprof)
{
	uint32_t count = pprof->mappings.dict.count, first = 0;

	while (first < count &&
	       strcmp(basename(mapping_at(pprof, first).path), pprof->program) != 0)
		first++;
	if (count)
		put_mapping(pprof, first,
			    first < count ? mapping_at(pprof, first)
					  : (struct rt_frame_mapping){ .path = pprof->program,
								       .build_id = "" });
	for (uint32_t i = 0; i < count; i++)
		if (i != first)
			put_mapping(pprof, i, mapping_at(pprof, i));
}

/* Code that has no mapping in the trace gets one for each module. */
static uint64_t mapping_id(struct pprof *pprof, uint32_t number, const struct rt_function *function)
{
	uint64_t key[] = { function->mapping, text_id(pprof, function->module) }, index;
	struct mapping *mapping;

	add(pprof, rt_map_dict(&pprof->mappings), key, sizeof(key), &index);
	mapping = rt_map_at(&pprof->mappings, index);
	if (mapping)
		*mapping = (struct mapping){ number, mapping->has_lines || function->line };
	return index + 1;
}

/* A line's file is its function's, so a function is one for each file that it has lines in. */
static uint64_t function_id(struct pprof *pprof, const struct rt_function *named)
{
	uint64_t key[] = { named->base, text_id(pprof, named->file) }, index;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	if (add(pprof, &pprof->functions, key, sizeof(key), &index)) {
		function.id = index + 1;
		function.name = text_id(pprof, named->name);
		function.file = (int64_t)key[1];
		function.first_line = named->function_line;
		part.functions = (Pprof__Function *[]){ &function };
		part.n_functions = 1;
		put(pprof, &part);
	}
	return index + 1;
}

/* Of the frame that starts at @functions. Returns how many of those it has. */
static uint8_t put_location(struct pprof *pprof, const uint32_t *functions)
{
	struct rt_function function = rt_profile_function(pprof->profile, *functions);
	Pprof__Line lines[RT_MAX_LOCATIONS], *list[RT_MAX_LOCATIONS];
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	location.id = *functions + 1;
	location.address = function.address;
	location.mapping = mapping_id(pprof, *functions, &function);
	location.lines = list;
	do {
		Pprof__Line *line = list[location.n_lines] = &lines[location.n_lines];

		function = rt_profile_function(pprof->profile, functions[location.n_lines++]);
		pprof__line__init(line);
		line->function = function_id(pprof, &function);
		line->number = function.line;
	} while (function.inlined);
	part.locations = (Pprof__Location *[]){ &location };
	part.n_locations = 1;
	put(pprof, &part);
	return location.n_lines;
}

static void list_locations(struct pprof *pprof, struct rt_profile_stack stack)
{
	rt_buffer_clear(&pprof->locations.bytes);
	for (size_t i = 0; i < stack.depth;) {
		uint8_t *lines = rt_grow_to(&pprof->line_counts, stack.functions[i]);

		pprof->failed |= !lines || !rt_push(&pprof->locations, stack.functions[i] + 1);
		if (!lines)
			return;
		*lines = *lines ?: put_location(pprof, stack.functions + i);
		i += *lines;
	}
}

/* CPU time comes after its count of samples. Any other weight stands alone. */
static size_t value_count(const struct pprof *pprof)
{
	return pprof->profile->kind == RT_PROFILE_CPU ? 2 : 1;
}

static const char *span_name(const struct pprof *pprof, uint16_t index)
{
	return index ? rt_spans_name(&pprof->spans, index - 1) : "";
}

/* A label without a value is left out. */
static void put_row(struct pprof *pprof, const struct rt_pprof_row *row)
{
	struct rt_profile_stack stack = rt_profile_stack(pprof->profile, row->stack);
	char span_id[17] = "";
	const struct nt_key labels[LABELS] = { { "process", stack.process },
					       { "span", span_name(pprof, row->span) },
					       { "root_span", span_name(pprof, row->root) },
					       { "span_id", span_id },
					       { "trace_id", row->trace_id } };
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	Pprof__Label rows[LABELS], *list[LABELS];

	if (row->span_id)
		snprintf(span_id, sizeof(span_id), "%016" PRIx64, row->span_id);
	if (!*pprof->program)
		snprintf(pprof->program, sizeof(pprof->program), "%s", stack.process);
	list_locations(pprof, stack);
	for (size_t i = 0; i < LABELS; i++) {
		if (!*labels[i].value)
			continue;
		pprof__label__init(list[sample.n_labels++] = &rows[i]);
		rows[i].key = text_id(pprof, labels[i].name);
		rows[i].text = text_id(pprof, labels[i].value);
	}
	sample.locations = pprof->locations.items;
	sample.n_locations = rt_count(&pprof->locations);
	sample.n_values = value_count(pprof);
	sample.values = (int64_t[]){ row->samples, row->weight } + 2 - sample.n_values;
	sample.labels = list;
	part.samples = (Pprof__Sample *[]){ &sample };
	part.n_samples = 1;
	put(pprof, &part);
}

static Pprof__Measure measure(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;

	measure.name = text_id(pprof, name);
	measure.unit = text_id(pprof, unit);
	return measure;
}

static struct rt_pprof_types own_types(enum rt_profile_kind kind)
{
	const char *name = rt_profile_types[kind].pprof_name,
		   *unit = rt_profile_types[kind].pprof_unit;

	return kind == RT_PROFILE_CPU ? (struct rt_pprof_types){ name, unit, "cpu", "nanoseconds" }
				      : (struct rt_pprof_types){ name, unit, name, unit };
}

/* What is known only once the trace is read. Samples of several periods give their mean. */
static void put_extent(struct pprof *pprof, const struct rt_trace *trace, int64_t delay_ns)
{
	const struct rt_profile *profile = pprof->profile;
	Pprof__Profile part = PPROF__PROFILE__INIT;
	int64_t from = MAX(trace->filter.from, 0), comment;
	char text[48];

	part.period = (int64_t)(profile->period ? profile->weight / profile->samples : 1);
	part.start_ns = (int64_t)(rt_input_date(trace->inputs[0]) + from + delay_ns);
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
	put_mappings(pprof);
	compress_packed(pprof, Z_FINISH);
	deflateEnd(&pprof->gzip);
	rt_buffer_free(&pprof->packed);
	rt_vector_free(&pprof->locations);
	pprof->failed |= pprof->utf8.failed || pprof->spans.error;
	rt_buffer_free(&pprof->utf8);
	rt_spans_free(&pprof->spans);
	rt_dict_free(&pprof->texts);
	rt_dict_free(&pprof->mappings.dict);
	rt_vector_free(&pprof->line_counts);
	rt_dict_free(&pprof->functions);
	return pprof->failed ? -ENOMEM : 0;
}

static int begin(struct pprof *pprof, struct rt_pprof_types types)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Measure weight, period;

	if (deflateInit2(&pprof->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8,
			 Z_DEFAULT_STRATEGY))
		return -ENOMEM;
	text_id(pprof, "");
	weight = measure(pprof, types.name, types.unit);
	period = measure(pprof, types.period_name, types.period_unit);
	part.n_measures = value_count(pprof);
	part.measures = (Pprof__Measure *[]){ &weight, &period };
	part.period_measure = &period;
	put(pprof, &part);
	return 0;
}

int rt_pprof_write_rows(FILE *out, const struct rt_profile *profile, const struct rt_trace *trace,
			struct rt_pprof_rows *rows)
{
	struct pprof pprof = { .out = out, .profile = profile };

	if (begin(&pprof, rows->types))
		return -ENOMEM;
	put_extent(&pprof, trace, rows->delay_ns);
	while (rows->next < rows->end && pprof.gzip.total_in + pprof.packed.size < rows->max_bytes)
		put_row(&pprof, rows->next++);
	return finish(&pprof);
}

static void put_sums(struct pprof *pprof)
{
	rt_map_each(row, &pprof->rows)
		put_row(pprof, row);
	rt_dict_free(&pprof->rows.dict);
}

/* @span is NULL for a block that is still held, whose tag has kept only the names. */
static void add_to_sums(struct pprof *pprof, const struct rt_profile_sample *sample,
			struct rt_activity activity, const struct rt_known_span *span)
{
	uint64_t key[] = { activity.root, activity.own,
			   (uint64_t)sample->stack << 32 | sample->tag };
	struct rt_pprof_row *row = rt_map_put(&pprof->rows, key, sizeof(key));

	pprof->failed |= !row;
	if (!row)
		return;
	*row = (struct rt_pprof_row){ activity.own,
				      row->weight + sample->weight,
				      row->samples + 1,
				      sample->stack,
				      sample->tag >> 16,
				      sample->tag,
				      "" };
	if (span)
		memcpy(row->trace_id, span->trace_id, sizeof(row->trace_id));
	if (pprof->rows.dict.count == MAX_SUMS)
		put_sums(pprof);
}

static void take(struct pprof *pprof, const struct rt_conversion *conversion,
		 const struct nt_read_event *event)
{
	struct rt_activity activity = rt_activity_of(event->labels->activity);
	const struct rt_known_span *span = NULL, *root = NULL;
	struct rt_profile_sample sample;
	struct rt_span edge;

	if (event->labels->activity) {
		rt_spans_take(&pprof->spans, event, &edge);
		span = rt_spans_find(&pprof->spans, activity);
		root = rt_spans_find(&pprof->spans, rt_activity_root(activity));
	}
	conversion->profile->tag = (span ? span->name + 1 : 0) << 16 | (root ? root->name + 1 : 0);
	if (rt_profile_take(conversion->profile, conversion->trace, event, &sample))
		add_to_sums(pprof, &sample, sample.tag ? activity : (struct rt_activity){ 0 },
			    span ?: root);
}

int rt_export_pprof(FILE *out, const struct rt_conversion *conversion)
{
	struct pprof pprof = { .out = out, .profile = conversion->profile };
	const struct nt_read_event *event;
	struct rt_profile_sample sample;

	conversion->profile->stacks.by_line = conversion->profile->stacks.by_address = true;
	if (begin(&pprof, own_types(pprof.profile->kind)))
		return -ENOMEM;
	while ((event = rt_trace_next(conversion->trace)))
		take(&pprof, conversion, event);
	while (rt_profile_take_held(conversion->profile, conversion->trace, &sample))
		add_to_sums(&pprof, &sample, (struct rt_activity){ 0 }, NULL);
	put_sums(&pprof);
	put_extent(&pprof, conversion->trace, 0);
	return finish(&pprof);
}
