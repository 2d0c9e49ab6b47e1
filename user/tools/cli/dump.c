// SPDX-License-Identifier: MIT
/* `ringtrace dump`: every event, as text or as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nettrace/read/values.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/input/input.h"
#include "user/trace/model/json.h"
#include "user/trace/model/stacks.h"

#define MAX_CACHE_BYTES (1 << 20)
#define MAX_CACHED_DEPTH 1024 /* as each frame's name can take 64 KB */

static const char help[] =
	"Usage: ringtrace dump [--json] [FILTER...] FILE...\n"
	"\n"
	"Prints a trace's events in time order: seconds from the start, pid/tid, CPU,\n"
	"provider/event and fields, then the stack, leaf first. FILE may be -.\n"
	"\n"
	"      --json             one JSON object a line\n" CLI_FILTER_HELP CLI_SPAN_HELP;

struct extent {
	size_t start, size;
};

struct dump {
	struct rt_trace trace;
	bool json;
	yajl_gen out;
	struct rt_buffer scratch;
	struct rt_stacks stacks;
	/* Origins and stacks repeat, so the latest are kept as extents of @texts. */
	rt_map(struct extent) origins;
	rt_vector(struct extent) printed; /* by stack */
	FILE *text_stream;
	yajl_gen text_json;
	char *texts;
	size_t texts_size;
};

static void put_json_name(yajl_gen json, const struct rt_function *function)
{
	rt_json_string(json, NULL, function->name);
}

static void put_json_line(yajl_gen json, const struct rt_function *function)
{
	if (!function->line) {
		yajl_gen_null(json);
		return;
	}
	rt_json_object(json, NULL);
	rt_json_string(json, "file", function->file);
	rt_json_unsigned(json, "line", function->line);
	yajl_gen_map_close(json);
}

static void put_json_inlined(yajl_gen json, const struct rt_function *function)
{
	rt_json_bool(json, NULL, function->inlined);
}

/* Returns a function that has a line if any has, and is inlined if any is. */
static struct rt_function put_json_list(yajl_gen json, const struct dump *dump,
					struct rt_named_stack stack,
					void (*put)(yajl_gen, const struct rt_function *))
{
	struct rt_function any = { 0 };

	yajl_gen_reset(json, NULL);
	yajl_gen_array_open(json);
	for (size_t i = 0; i < stack.depth; i++) {
		struct rt_function function = rt_stacks_function(&dump->stacks, stack.functions[i]);

		put(json, &function);
		any.line |= function.line;
		any.inlined |= function.inlined;
	}
	yajl_gen_array_close(json);
	return any;
}

static void put_frames(FILE *out, const struct dump *dump, struct rt_named_stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		struct rt_function function = rt_stacks_function(&dump->stacks, stack.functions[i]);

		fputs_unlocked("                ", out);
		rt_put_text(out, function.name);
		if (!function.unnamed && *function.module) {
			fputs_unlocked(" (", out);
			rt_put_text(out, function.module);
			putc_unlocked(')', out);
		}
		if (function.line) {
			putc_unlocked(' ', out);
			rt_put_text(out, function.file);
			fprintf(out, ":%u", function.line);
		}
		fputs_unlocked(function.inlined ? " [inlined]\n" : "\n", out);
	}
}

static void make_room(struct dump *dump)
{
	const struct rt_stacks *stacks = &dump->stacks;

	if (dump->origins.dict.bytes.size + stacks->functions.bytes.size +
		    stacks->stacks.bytes.size + dump->texts_size <=
	    MAX_CACHE_BYTES)
		return;
	rt_dict_free(&dump->origins.dict);
	rt_stacks_clear(&dump->stacks);
	rt_truncate(&dump->printed, 0);
	rewind(dump->text_stream);
	dump->texts_size = 0;
}

/* What was written to the stream since the last call. */
static struct extent end_text(struct dump *dump)
{
	size_t start = dump->texts_size;

	cli_allocated(fflush(dump->text_stream) ? NULL : dump->texts);
	yajl_gen_reset(dump->text_json, NULL);
	return (struct extent){ start, dump->texts_size - start };
}

static struct extent print_json_origin(struct dump *dump, const struct nt_read_event *event)
{
	struct rt_event_kind kind = rt_trace_kind(&dump->trace, dump->trace.kind);
	yajl_gen json = dump->text_json;
	struct extent object;

	rt_json_object(json, NULL);
	rt_json_unsigned(json, "pid", event->thread->pid);
	rt_json_unsigned(json, "tid", event->thread->tid);
	rt_json_signed(json, "cpu", (int32_t)event->cpu);
	rt_json_string(json, "provider", kind.provider);
	rt_json_string(json, "event", kind.name);
	object = end_text(dump);
	return (struct extent){ object.start + 1, object.size - 1 }; /* its members alone */
}

static struct extent print_origin(struct dump *dump, const struct nt_read_event *event)
{
	struct rt_event_kind kind = rt_trace_kind(&dump->trace, dump->trace.kind);
	FILE *out = dump->text_stream;

	fprintf(out, "%7" PRIu64 "/%-7" PRIu64, event->thread->pid, event->thread->tid);
	fprintf(out, event->cpu == NT_NO_CPU ? " [---] " : " [%03u] ", event->cpu);
	rt_put_text(out, kind.provider);
	putc('/', out);
	rt_put_text(out, kind.name);
	return end_text(dump);
}

/* The thread, CPU, provider and name, which follow the time. */
static void put_origin(struct dump *dump, const struct nt_read_event *event)
{
	uint64_t key[] = { event->thread->pid, event->thread->tid,
			   (uint64_t)event->cpu << 32 | dump->trace.kind };
	struct extent *origin = cli_allocated(rt_map_put(&dump->origins, key, sizeof(key)));

	if (!origin->size)
		*origin = (dump->json ? print_json_origin : print_origin)(dump, event);
	putchar_unlocked(dump->json ? ',' : ' ');
	fwrite_unlocked(dump->texts + origin->start, 1, origin->size, stdout);
}

/* @json writes to @out. */
static void print_stack(const struct dump *dump, FILE *out, yajl_gen json, uint32_t number)
{
	struct rt_named_stack stack = rt_stacks_stack(&dump->stacks, number);
	struct rt_function any;

	if (!dump->json)
		return put_frames(out, dump, stack);
	any = put_json_list(json, dump, stack, put_json_name);
	if (any.line) {
		fputs_unlocked(",\"lines\":", out);
		put_json_list(json, dump, stack, put_json_line);
	}
	if (any.inlined) {
		fputs_unlocked(",\"inlined\":", out);
		put_json_list(json, dump, stack, put_json_inlined);
	}
}

static void put_stack(struct dump *dump, const struct nt_read_event *event)
{
	int number = rt_stacks_take(&dump->stacks, &dump->trace, event, (struct rt_cursor){ 0 });
	struct extent *text;

	if (number < 0) {
		dump->trace.error = number;
		fputs_unlocked(dump->json ? "[]" : "", stdout);
		return;
	}
	if (event->stack->depth > MAX_CACHED_DEPTH)
		return print_stack(dump, stdout, dump->out, number);
	text = cli_allocated(rt_grow_to(&dump->printed, number));
	if (!text->size) {
		print_stack(dump, dump->text_stream, dump->text_json, number);
		*text = end_text(dump);
	}
	fwrite_unlocked(dump->texts + text->start, 1, text->size, stdout);
}

/* Returns the key for the next value. In text, that value stands alone after its @tag. */
static const char *take_key(const struct dump *dump, const char *key, const char *tag)
{
	if (dump->json)
		return key;
	printf(" %s:", tag);
	yajl_gen_reset(dump->out, NULL);
	return NULL;
}

static void put_labels(const struct dump *dump, const struct nt_read_labels *labels)
{
	char text[37];

	if (labels->activity)
		rt_json_string(dump->out, take_key(dump, "activity_id", "activity"),
			       nt_guid_text(labels->activity, text));
	if (labels->related)
		rt_json_string(dump->out, take_key(dump, "related_activity_id", "related"),
			       nt_guid_text(labels->related, text));
	if (!labels->count)
		return;
	rt_json_object(dump->out, take_key(dump, "labels", "labels"));
	for (size_t i = 0; i < labels->count; i++) {
		const struct nt_read_label *label = &labels->others[i];

		if (label->text)
			rt_json_string(dump->out, label->key, label->text);
		else
			rt_json_signed(dump->out, label->key, label->number);
	}
	yajl_gen_map_close(dump->out);
}

static void put_json(struct dump *dump, const struct nt_read_event *event)
{
	yajl_gen json = dump->out;

	yajl_gen_reset(json, NULL);
	rt_json_object(json, NULL);
	rt_json_signed(json, "time_ns", event->time);
	put_origin(dump, event);
	if (!rt_json_fields(json, "fields", event, &dump->scratch, true)) {
		rt_json_list(json, "payload");
		for (size_t i = 0; i < event->size; i++)
			yajl_gen_integer(json, event->payload[i]);
		yajl_gen_array_close(json);
	}
	put_labels(dump, event->labels);
	if (dump->trace.input_count > 1)
		rt_json_string(json, "file", dump->trace.input->name);
	fputs_unlocked(event->stack->depth ? ",\"stack\":" : ",\"stack\":[]", stdout);
	if (event->stack->depth)
		put_stack(dump, event);
	fputs_unlocked("}\n", stdout);
}

/* In integers, as a double drops nanoseconds after some months. */
static void put_time(int64_t time)
{
	uint64_t magnitude = time < 0 ? -(uint64_t)time : (uint64_t)time;
	char text[] = "           .000000000", *end = text + sizeof(text) - 1, *point = end - 10;
	char *start = rt_digits(point, magnitude / 1000000000);

	rt_digits(end, magnitude % 1000000000);
	if (time < 0)
		*--start = '-';
	start = MIN(start, point - 4);
	fwrite_unlocked(start, 1, end - start, stdout);
}

static void put_text(struct dump *dump, const struct nt_read_event *event)
{
	put_time(event->time);
	put_origin(dump, event);
	if (!rt_put_fields(stdout, dump->out, event, &dump->scratch)) {
		fputs_unlocked(" payload:", stdout);
		for (size_t i = 0; i < event->size; i++)
			printf("%02x", event->payload[i]);
	}
	put_labels(dump, event->labels);
	putchar_unlocked('\n');
	if (event->stack->depth)
		put_stack(dump, event);
}

static void put_events(struct dump *dump)
{
	static char buffer[64 << 10];
	const struct nt_read_event *event;

	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	dump->text_stream = cli_allocated(open_memstream(&dump->texts, &dump->texts_size));
	dump->text_json = cli_allocated(rt_json_open(dump->text_stream));
	dump->out = cli_allocated(rt_json_open(stdout));
	while (!ferror_unlocked(stdout) && (event = rt_trace_next(&dump->trace))) {
		make_room(dump);
		(dump->json ? put_json : put_text)(dump, event);
	}
	yajl_gen_free(dump->out);
	yajl_gen_free(dump->text_json);
	fclose(dump->text_stream);
	free(dump->texts);
	rt_dict_free(&dump->origins.dict);
	rt_stacks_free(&dump->stacks);
	rt_vector_free(&dump->printed);
	rt_buffer_free(&dump->scratch);
}

int cli_dump(int argc, char **argv)
{
	struct cli_filter filter = { 0 };
	struct dump dump = { .stacks.by_line = true };
	struct stat out;

	while (cli_filter_option(&filter, argc, argv, help))
		dump.json = true;
	/* Progress would get among the events, on a terminal or in a pager. */
	if (fstat(STDOUT_FILENO, &out) || isatty(STDOUT_FILENO) || S_ISFIFO(out.st_mode))
		cli_progress_forbid();
	if (cli_input_open(&dump.trace, &filter, argv + optind))
		return CLI_FAILED;
	put_events(&dump);
	return cli_input_close(&dump.trace);
}
