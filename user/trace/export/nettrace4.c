// SPDX-License-Identifier: MIT
/*
 * NetTrace version 4, for tools that know only .NET's way of naming code, and one process to a
 * file. Each line of a native function, inlined or not, gets an address of its own, which a rundown
 * at the end names.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "nettrace/clr.h"
#include "user/trace/export/copy.h"
#include "user/trace/export/nettrace4_types.h"
#include "user/trace/export/nettrace4_writer.h"
#include "user/trace/model/period.h"

#define USER_CODE 0x0000100000000000 /* where programs map nothing */
#define KERNEL_CODE 0xffff100000000000
#define FUNCTION_SIZE 16
#define MAX_NAME 16384

#define RUNDOWN(id_, version_) \
	(&(struct nt_schema){ NT_PROVIDER_CLR_RUNDOWN, "", id_, .level = 4, .version = version_ })
#define METHOD_END RUNDOWN(144, 1)
#define MODULE_END RUNDOWN(154, 2)

static const struct nt_read_field command_line = { "CommandLine", .type = NT_UTF16_STRING };
static const struct nt_read_field process_fields = { "", NT_OBJECT, 1, &command_line };
static const struct nt_schema process_info = { NT_PROVIDER_PIPE, "ProcessInfo", 1, .level = 4,
					       .payload = &process_fields };
static const struct nt_read_field line_members[] = { { "Start", .type = NT_U64 },
						     { "Size", .type = NT_U32 },
						     { "Line", .type = NT_U32 },
						     { "File", .type = NT_UTF16_STRING } };
static const struct nt_read_field line_fields = { "", NT_OBJECT, 4, line_members };
static const struct nt_schema line_info = { NT_PROVIDER_CODE, "Line", NT_CODE_LINE, .level = 4,
					    .payload = &line_fields };

struct version4 {
	struct rt_copy copy;
	struct rt_v4_writer writer;
	struct rt_stacks names;
	rt_vector(uint64_t) addresses; /* by function: the middle of its made-up code, or 0 */
	struct rt_dict modules;
	uint32_t line_schema;
	struct rt_buffer stack, payload, scratch;
};

static void put_name(struct rt_buffer *payload, const char *name)
{
	char cut[MAX_NAME];

	snprintf(cut, sizeof(cut), "%s", name);
	rt_v4_put_text(payload, cut);
}

/* Writes the payload so far as an event of the thread @tid, and clears it. */
static void put_payload(struct version4 *v4, uint32_t schema, uint64_t tid)
{
	struct nt_read_event event = { .thread = &(struct nt_read_thread){ .tid = tid },
				       .stack = &(struct nt_read_stack){ 0 },
				       .labels = &(struct nt_read_labels){ 0 },
				       v4->payload.data,
				       v4->payload.size,
				       NT_NO_CPU };

	v4->writer.failed |= v4->payload.failed;
	rt_v4_event(&v4->writer, schema, v4->copy.time, &event);
	rt_buffer_clear(&v4->payload);
}

/*
 * In the form of code that a runtime reports, as line tables need mappings. dotnet-trace charges it
 * the time up to its thread's next event, so it gets the thread and time of the one that follows.
 */
static void put_line(struct version4 *v4, uint64_t start, struct rt_function function)
{
	v4->line_schema = v4->line_schema ?: rt_v4_schema(&v4->writer, &line_info);
	rt_buffer_clear(&v4->payload);
	rt_put_uint(&v4->payload, start, 8);
	rt_put(&v4->payload, (uint32_t[]){ FUNCTION_SIZE, function.line }, 8);
	put_name(&v4->payload, function.file);
	put_payload(v4, v4->line_schema, v4->copy.event.thread->tid);
}

/* The marks of a stack that is not whole keep their addresses. */
static uint64_t make_address(struct version4 *v4, uint32_t number)
{
	struct rt_function function = rt_stacks_function(&v4->names, number);
	uint64_t start = (function.kind == RT_FRAME_KERNEL ? KERNEL_CODE : USER_CODE) +
			 (uint64_t)number * FUNCTION_SIZE;
	bool marker = function.kind == RT_FRAME_MARKER;

	if (marker && !strcmp(function.name, rt_marker_name(RT_FRAME_BROKEN)))
		return RT_FRAME_BROKEN;
	if (marker && !strcmp(function.name, rt_marker_name(RT_FRAME_TRUNCATED)))
		return RT_FRAME_TRUNCATED;
	if (function.line)
		put_line(v4, start, function);
	return start + FUNCTION_SIZE / 2;
}

static int readdress(struct version4 *v4, struct nt_read_event *event)
{
	int number = rt_stacks_take(&v4->names, v4->copy.trace, event, (struct rt_cursor){ 0 });
	struct rt_named_stack stack;
	struct nt_read_stack *made;

	if (number < 0)
		return number;
	stack = rt_stacks_stack(&v4->names, number);
	rt_buffer_clear(&v4->stack);
	made = rt_buffer_extend(&v4->stack, sizeof(*made) + stack.depth * sizeof(*made->frames));
	if (!made || !rt_grow_to(&v4->addresses, v4->names.functions.count))
		return -ENOMEM;
	for (made->depth = 0; made->depth < stack.depth; made->depth++) {
		uint32_t function = stack.functions[made->depth];
		uint64_t *address = &v4->addresses.items[function];

		if (!*address)
			*address = make_address(v4, function);
		made->frames[made->depth] = *address;
	}
	event->stack = made;
	return 0;
}

static void define(struct version4 *v4, const struct nt_read_schema *read)
{
	struct nt_schema schema = rt_copy_schema(&v4->copy, read);

	/* Readers take these by a fixed layout, which version 4 cannot describe. */
	if (!strcmp(read->provider, NT_PROVIDER_VALUES))
		schema.payload = NULL;
	v4->copy.schema->converted =
		schema.payload && rt_v4_needs(schema.payload) & RT_V4_CONVERSION;
	v4->copy.schema->id = (int)rt_v4_schema(&v4->writer, &schema);
}

static void copy_event(struct version4 *v4, struct nt_read_event event)
{
	struct rt_copy *copy = &v4->copy;

	if (!copy->schema->id)
		define(v4, event.schema);
	if (event.stack->depth && copy->trace->input->native && !v4->writer.narrow)
		copy->error = readdress(v4, &event);
	if (copy->schema->converted) {
		rt_buffer_clear(&v4->payload);
		rt_v4_put_payload(&v4->payload, &event, &v4->scratch);
		v4->writer.failed |= v4->payload.failed;
		event.payload = v4->payload.data;
		event.size = v4->payload.size;
	}
	rt_v4_event(&v4->writer, copy->schema->id, copy->time, &event);
}

static void put_method(struct version4 *v4, uint32_t schema, uint32_t function)
{
	struct rt_function named = rt_stacks_function(&v4->names, function);
	int module = rt_dict_intern(&v4->modules, named.module, strlen(named.module) + 1);
	uint64_t start = v4->addresses.items[function] - FUNCTION_SIZE / 2;
	struct rt_buffer *payload = &v4->payload;

	v4->writer.failed |= module < 0;
	rt_put(payload, (uint64_t[]){ start, USER_CODE + module }, 16); /* its id, its module's */
	rt_put_uint(payload, start, 8);
	rt_put(payload, (uint32_t[]){ FUNCTION_SIZE, 0 /* token */, NT_CLR_METHOD_JITTED }, 12);
	put_name(payload, ""); /* class */
	put_name(payload, named.name);
	rt_put_uint(payload, 0, 4); /* signature, runtime */
	put_payload(v4, schema, 0);
}

static void put_module(struct version4 *v4, uint32_t schema, uint32_t module)
{
	struct rt_buffer *payload = &v4->payload;

	rt_put(payload, (uint64_t[]){ USER_CODE + module, USER_CODE + module, 0 }, 24);
	put_name(payload, rt_dict_key(&v4->modules, module, NULL));
	rt_put(payload, (uint8_t[48]){ 0 }, 48); /* native image, runtime, two symbol files */
	put_payload(v4, schema, 0);
}

static void put_rundown(struct version4 *v4)
{
	uint32_t schema = rt_v4_schema(&v4->writer, &process_info);
	const char *name =
		rt_stacks_function(&v4->names, rt_stacks_stack(&v4->names, 0).process).name;
	char command[NAME_MAX + 3];

	snprintf(command, sizeof(command), strchr(name, ' ') ? "\"%.*s\"" : "%.*s", NAME_MAX, name);
	rt_buffer_clear(&v4->payload);
	put_name(&v4->payload, command);
	put_payload(v4, schema, 0);
	schema = rt_v4_schema(&v4->writer, METHOD_END);
	for (uint32_t i = 0; i < rt_count(&v4->addresses); i++)
		if (v4->addresses.items[i] >= USER_CODE)
			put_method(v4, schema, i);
	schema = rt_v4_schema(&v4->writer, MODULE_END);
	for (uint32_t i = 0; i < v4->modules.count; i++)
		put_module(v4, schema, i);
}

static void open_writer(struct version4 *v4, FILE *out, uint32_t first_pid)
{
	const struct rt_trace *trace = v4->copy.trace;
	const struct rt_input *first = trace->inputs[0];
	struct rt_v4_process process = {
		first_pid ?: nt_header_number(&first->header, "ProcessId"),
		MAX(nt_header_number(&first->header, "HardwareThreadCount"), 1),
		v4->copy.period ?: RT_DEFAULT_PERIOD
	};

	/* This version's header must give a period. No schema is to rely on a made-up one. */
	v4->copy.period = v4->copy.period ?: UINT32_MAX;
	/* Only .NET's own payloads hold pointers, and our addresses need 64 bits. */
	for (size_t i = 0; i < trace->input_count; i++)
		v4->copy.header.narrow &= trace->inputs[i]->header.late_names;
	rt_v4_open(&v4->writer, out, &v4->copy.header, process);
}

static int copy_events(struct version4 *v4, FILE *out)
{
	struct rt_copy *copy = &v4->copy;
	const struct nt_read_event *event = rt_copy_next(copy);

	open_writer(v4, out, event ? copy->pid : 0);
	for (;; event = rt_copy_next(copy)) {
		rt_v4_lost(&v4->writer, copy->time, copy->lost);
		if (!event || ferror_unlocked(out))
			break;
		copy_event(v4, *event);
	}
	if (rt_count(&v4->addresses))
		put_rundown(v4);
	return rt_v4_close(&v4->writer);
}

int rt_export_nettrace4(FILE *out, const struct rt_conversion *conversion)
{
	struct version4 v4 = { .names.by_line = true };
	int err = rt_copy_open(&v4.copy, conversion, false) ?: copy_events(&v4, out);

	rt_stacks_free(&v4.names);
	rt_vector_free(&v4.addresses);
	rt_dict_free(&v4.modules);
	rt_buffer_free(&v4.stack);
	rt_buffer_free(&v4.scratch);
	rt_buffer_free(&v4.payload);
	return rt_copy_close(&v4.copy) ?: err;
}
