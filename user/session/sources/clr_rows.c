// SPDX-License-Identifier: MIT
#include "user/session/sources/clr_rows.h"

#include "nettrace/clr.h"
#include "user/base/cursor.h"
#include "user/base/utf16.h"
#include "user/protocol/records/runtimes.h"

#define TEXT_ROW_SIZE (2 * RINGTRACE_MAX_SYMBOL + 64)

/* As in .NET's own traces, readers know the name and the fields by the id. */
static struct nt_schema clr(unsigned id, unsigned version, uint64_t keywords)
{
	return (struct nt_schema){ .provider = NT_PROVIDER_CLR,
				   .name = "",
				   .id = id,
				   .level = RINGTRACE_INFO,
				   .stock = true,
				   .keywords = keywords,
				   .version = version,
				   .keep_id = true };
}

static bool write_row(const struct rt_row_place *place, struct nt_schema schema,
		      const void *payload, size_t size)
{
	int id = nt_writer_schema(place->writer, &schema);
	struct nt_event event = place->event;

	if (id < 0) {
		nt_writer_lost(place->writer, place->stream, 1);
		return false;
	}
	event.schema = id;
	event.payload = payload;
	event.size = size;
	return nt_writer_event(place->writer, place->stream, &event);
}

static uint8_t *put_text(uint8_t *at, const char *text, size_t length)
{
	return rt_utf16_from_utf8(at, (const uint8_t *)text, length);
}

void rt_write_module(const struct rt_row_place *place, uint64_t id, const char *name)
{
	uint8_t row[TEXT_ROW_SIZE], *at = mempcpy(row, (uint64_t[]){ id, id, 0 }, 24);

	at = put_text(at, name, strlen(name));
	at = mempcpy(at, (uint8_t[4]){ 0 }, 4); /* native image, runtime */
	write_row(place, clr(NT_CLR_MODULE_LOAD, 1, NT_CLR_LOADER), row, at - row);
}

/* Readers put a dot between the two, so cut at one if there is any. */
static uint8_t *put_class_and_name(uint8_t *at, const char *name)
{
	const char *dot = *name ? strrchr(name + 1, '.') : NULL, *own = dot ? dot + 1 : name;

	return put_text(put_text(at, name, dot ? dot - name : 0), own, strlen(own));
}

void rt_write_method(const struct rt_row_place *place, enum rt_method_row kind, uint64_t module,
		     const struct rt_code_change *code)
{
	struct nt_schema schema = clr(
		kind == RT_METHOD_LOAD ? NT_CLR_METHOD_LOAD : NT_CLR_METHOD_UNLOAD, 1, NT_CLR_JIT);
	uint64_t ids[] = { code->start, module, code->start };
	uint32_t size_token_flags[] = { code->end - code->start, 0,
					NT_CLR_METHOD_DYNAMIC | NT_CLR_METHOD_JITTED };
	uint8_t row[TEXT_ROW_SIZE], *at = mempcpy(row, ids, sizeof(ids));

	if (kind == RT_METHOD_STAYS)
		schema.provider = NT_PROVIDER_CLR_RUNDOWN;
	at = mempcpy(at, size_token_flags, sizeof(size_token_flags));
	at = put_class_and_name(at, rt_code_name(code));
	at = mempcpy(at, (uint8_t[4]){ 0 }, 4); /* signature, runtime */
	write_row(place, schema, row, at - row);
}

void rt_write_line(const struct rt_row_place *place, const struct rt_code_change *code,
		   uint32_t index)
{
	static const struct nt_field fields[] = { { "Start", NT_U64, 0 },
						  { "Size", NT_U32, 0 },
						  { "Line", NT_U32, 0 },
						  { "File", NT_UTF16_STRING, 0 } };
	const struct ringtrace_line *line = &code->lines[index];
	uint32_t end = index + 1 < code->line_count ? line[1].offset : code->end - code->start;
	uint8_t row[TEXT_ROW_SIZE],
		*at = mempcpy(row, &(uint64_t){ code->start + line->offset }, 8);

	at = mempcpy(at, (uint32_t[]){ end - line->offset, line->line }, 8);
	at = put_text(at, rt_code_file(code), strlen(rt_code_file(code)));
	write_row(place,
		  (struct nt_schema){ .provider = NT_PROVIDER_CODE,
				      .name = "Line",
				      .id = NT_CODE_LINE,
				      .level = RINGTRACE_INFO,
				      .fields = fields,
				      .field_count = sizeof(fields) / sizeof(*fields) },
		  row, at - row);
}

static void take_types(struct rt_cursor *in)
{
	uint32_t count = rt_take_uint(in, 4);

	rt_take(in, 2);
	while (count-- && !in->failed) {
		rt_take(in, sizeof(struct nt_clr_type));
		rt_take_utf16(in);
		rt_take(in, 8 * rt_take_uint(in, 4));
	}
}

/* TraceEvent believes the counts. Returns the event's keyword, or 0 if it is none of ours. */
static uint64_t take_heap_event(struct rt_cursor *in, uint64_t id)
{
	static const struct {
		uint64_t keyword;
		size_t size; /* of the event, or of each element of a bulk event */
	} events[] = {
		[NT_CLR_GC_START] = { NT_CLR_GC, sizeof(struct nt_clr_gc_start) },
		[NT_CLR_GC_END] = { NT_CLR_GC, sizeof(struct nt_clr_gc_end) },
		[NT_CLR_TYPES] = { NT_CLR_TYPE, 0 },
		[NT_CLR_ROOTS] = { NT_CLR_HEAP_DUMP, sizeof(struct nt_clr_root) },
		[NT_CLR_NODES] = { NT_CLR_HEAP_DUMP, sizeof(struct nt_clr_node) },
		[NT_CLR_EDGES] = { NT_CLR_HEAP_DUMP, sizeof(struct nt_clr_edge) },
		[NT_CLR_MOVES] = { NT_CLR_MOVEMENT, sizeof(struct nt_clr_move) },
	};

	if (id >= sizeof(events) / sizeof(*events))
		return 0;
	if (id == NT_CLR_TYPES)
		take_types(in);
	else if (events[id].keyword == NT_CLR_GC)
		rt_take(in, events[id].size);
	else /* its index, its count, the runtime's number, and the elements */
		rt_take(in, 2 + events[id].size * (rt_take_uint(in, 8) >> 32));
	return events[id].keyword;
}

bool rt_write_heap_event(const struct rt_row_place *place, uint64_t id, const void *payload,
			 size_t size)
{
	uint8_t copy[RT_RUNTIME_BATCH];
	size_t kept = size <= sizeof(copy) ? size : 0;
	struct rt_cursor in = rt_cursor(memcpy(copy, payload, kept), kept);
	uint64_t keyword;
	bool written;

	keyword = take_heap_event(&in, id);
	if (!keyword || in.failed || rt_cursor_left(&in)) {
		nt_writer_lost(place->writer, place->stream, 1);
		return false;
	}
	written = write_row(place, clr(id, keyword == NT_CLR_GC, keyword), copy, size);
	/* dotnet-gcdump learns the process from the start, and ignores all before it. */
	if (id == NT_CLR_GC_START && ((struct nt_clr_gc_start *)copy)->reason == NT_CLR_INDUCED)
		rt_write_module(place, RT_MODULE_HEAP, "heap");
	return written;
}
