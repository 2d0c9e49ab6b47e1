// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nettrace/read_values.h"
#include "user/cli/cli.h"
#include "user/cli/input.h"

#define MAX_CACHE_BYTES (1 << 20)
#define MAX_CACHED_DEPTH 1024 /* as each frame's name can take 64 KB */
#define KIND_SLOTS 256

static const char help[] =
	"Usage: ringtrace dump [--json] [FILTER...] FILE...\n"
	"\n"
	"Prints a trace's events in time order: seconds from the start, pid/tid, CPU,\n"
	"provider/event and fields, then the stack, leaf first. FILE may be -.\n"
	"\n"
	"      --json             one JSON object a line\n" CLI_FILTER_HELP;

struct span {
	size_t start, size;
};

struct dump {
	struct rt_trace trace;
	bool json;
	struct nt_buffer scratch;
	/* Names and stacks repeat, so the latest are kept as they were printed: spans of @texts. */
	struct {
		uint32_t kind;
		struct span text;
	} kinds[KIND_SLOTS];
	struct nt_table stacks;
	FILE *text_stream;
	char *texts;
	size_t texts_size;
};

#define PUT(literal) fwrite_unlocked(literal, 1, sizeof(literal) - 1, stdout)

/* Ends the list of frames, and leaves its own open instead. */
static void put_json_lines(FILE *out, const struct dump *dump, const struct nt_read_event *event)
{
	struct rt_frame frame;

	for (size_t i = 0; i < event->stack->depth; i++) {
		rt_names_frame(&dump->trace.input->names, event->thread->pid,
			       event->stack->frames[i], &frame);
		fputs(i ? "," : "],\"lines\":[", out);
		if (!frame.line) {
			fputs("null", out);
			continue;
		}
		fputs("{\"file\":", out);
		rt_put_json_string(out, frame.file);
		fprintf(out, ",\"line\":%u}", frame.line);
	}
}

static void put_frames(FILE *out, const struct dump *dump, const struct nt_read_event *event)
{
	struct rt_frame frame;
	bool any_line = false;

	for (size_t i = 0; i < event->stack->depth; i++) {
		rt_names_frame(&dump->trace.input->names, event->thread->pid,
			       event->stack->frames[i], &frame);
		any_line |= frame.line;
		if (dump->json) {
			fputs(i ? "," : "", out);
			rt_put_json_string(out, frame.function);
			continue;
		}
		fputs("                ", out);
		rt_put_text(out, frame.function);
		if (frame.function != frame.spare && *frame.module) {
			fputs(" (", out);
			rt_put_text(out, frame.module);
			putc(')', out);
		}
		if (frame.line) {
			putc(' ', out);
			rt_put_text(out, frame.file);
			fprintf(out, ":%u", frame.line);
		}
		putc('\n', out);
	}
	if (dump->json && any_line)
		put_json_lines(out, dump, event);
}

static void make_room(struct dump *dump)
{
	if (dump->stacks.bytes.size + dump->texts_size <= MAX_CACHE_BYTES)
		return;
	nt_table_free(&dump->stacks);
	memset(dump->kinds, 0, sizeof(dump->kinds));
	rewind(dump->text_stream);
	dump->texts_size = 0;
}

/* What was written to the stream since the last call. */
static struct span end_text(struct dump *dump)
{
	size_t start = dump->texts_size;

	cli_allocated(fflush(dump->text_stream) ? NULL : dump->texts);
	return (struct span){ start, dump->texts_size - start };
}

static struct span *find_stack(struct dump *dump, const struct nt_read_event *event)
{
	const struct rt_input *input = dump->trace.input;
	uint64_t pid = event->thread->pid;
	uint64_t owner[] = { input->index, pid, rt_names_version(&input->names, pid) };
	int index;

	nt_buffer_clear(&dump->scratch);
	nt_put(&dump->scratch, owner, sizeof(owner));
	nt_put(&dump->scratch, event->stack->frames, event->stack->depth * sizeof(uint64_t));
	index = nt_table_intern(&dump->stacks, dump->scratch.data, dump->scratch.size);
	return cli_allocated(
		index < 0 || dump->scratch.failed ? NULL : nt_table_value(&dump->stacks, index));
}

static void put_stack(struct dump *dump, const struct nt_read_event *event)
{
	struct span *text;

	if (!event->stack->depth)
		return;
	if (event->stack->depth > MAX_CACHED_DEPTH) {
		put_frames(stdout, dump, event);
		return;
	}
	text = find_stack(dump, event);
	if (!text->size) {
		put_frames(dump->text_stream, dump, event);
		*text = end_text(dump);
	}
	fwrite_unlocked(dump->texts + text->start, 1, text->size, stdout);
}

static void put_guid(const char *before, const uint8_t *guid)
{
	char text[37];

	if (!guid)
		return;
	fputs_unlocked(before, stdout);
	rt_put_json_string(stdout, nt_guid_text(guid, text));
}

static void put_labels(const struct nt_read_labels *labels, bool json)
{
	put_guid(json ? ",\"activity_id\":" : " activity:", labels->activity);
	put_guid(json ? ",\"related_activity_id\":" : " related:", labels->related);
	for (size_t i = 0; i < labels->count; i++) {
		const struct nt_read_label *label = &labels->others[i];

		fputs_unlocked(i ? "," : json ? ",\"labels\":{" : " labels:{", stdout);
		rt_put_json_string(stdout, label->key);
		PUT(":");
		if (label->text)
			rt_put_json_string(stdout, label->text);
		else
			rt_put_signed(stdout, label->number);
	}
	if (labels->count)
		PUT("}");
}

static void put_payload(const struct nt_read_event *event, bool json)
{
	fputs_unlocked(json ? ",\"payload\":[" : " payload:", stdout);
	for (size_t i = 0; json && i < event->size; i++) {
		if (i)
			PUT(",");
		rt_put_unsigned(stdout, event->payload[i]);
	}
	for (size_t i = 0; !json && i < 2 * (size_t)event->size; i++)
		putchar_unlocked("0123456789abcdef"[event->payload[i / 2] >> (i % 2 ? 0 : 4) & 15]);
	if (json)
		PUT("]");
}

static void put_kind(FILE *out, struct rt_event_kind kind, bool json)
{
	void (*put)(FILE *, const char *) = json ? rt_put_json_string : rt_put_text;

	fputs(json ? ",\"provider\":" : "", out);
	put(out, kind.provider);
	fputs(json ? ",\"event\":" : "/", out);
	put(out, kind.name);
	fputs(json ? ",\"fields\":" : "", out);
}

static void put_name(struct dump *dump)
{
	uint32_t kind = dump->trace.kind;
	struct span *text = &dump->kinds[kind % KIND_SLOTS].text;

	make_room(dump);
	if (!text->size || dump->kinds[kind % KIND_SLOTS].kind != kind) {
		dump->kinds[kind % KIND_SLOTS].kind = kind;
		put_kind(dump->text_stream, rt_trace_kind(&dump->trace, kind), dump->json);
		*text = end_text(dump);
	}
	fwrite_unlocked(dump->texts + text->start, 1, text->size, stdout);
}

#define BEFORE(at, literal) \
	((char *)memcpy((at) - (sizeof(literal) - 1), literal, sizeof(literal) - 1))

static char *signed_digits(char *end, int64_t number)
{
	return number < 0 ? BEFORE(rt_digits(end, -(uint64_t)number), "-") : rt_digits(end, number);
}

/* A line's start is built */
static void put_json_start(const struct nt_read_event *event)
{
	char text[128], *end = text + sizeof(text), *at;

	at = BEFORE(signed_digits(end, (int32_t)event->cpu), ",\"cpu\":");
	at = BEFORE(rt_digits(at, event->thread->tid), ",\"tid\":");
	at = BEFORE(rt_digits(at, event->thread->pid), ",\"pid\":");
	at = BEFORE(signed_digits(at, event->time), "{\"time_ns\":");
	fwrite_unlocked(at, 1, end - at, stdout);
}

static void put_json(struct dump *dump, const struct nt_read_event *event)
{
	put_json_start(event);
	put_name(dump);
	if (!rt_put_json_fields(stdout, event, &dump->scratch))
		put_payload(event, true);
	put_labels(&event->labels, true);
	if (dump->trace.input_count > 1) {
		PUT(",\"file\":");
		rt_put_json_string(stdout, dump->trace.input->name);
	}
	PUT(",\"stack\":[");
	put_stack(dump, event);
	PUT("]}\n");
}

static char *pad(char *start, const char *end, char filler, long width)
{
	while (end - start < width)
		*--start = filler;
	return start;
}

/* "%14.9f %7u/%-7u [%03d] " from its end, as printf() would take longer than all the rest. */
static void put_columns(const struct nt_read_event *event)
{
	uint64_t time = event->time < 0 ? -(uint64_t)event->time : (uint64_t)event->time;
	char text[96], *end = text + sizeof(text), *at = end, *stop;

	*--at = ' ';
	*--at = ']';
	at = event->cpu == NT_NO_CPU ? pad(at, at, '-', 3)
				     : pad(rt_digits(at, event->cpu), at, '0', 3);
	*--at = '[';
	*--at = ' ';
	for (uint64_t wide = 1000000; wide > MAX(event->thread->tid, 1); wide /= 10)
		*--at = ' ';
	at = rt_digits(at, event->thread->tid);
	*--at = '/';
	at = pad(rt_digits(at, event->thread->pid), at, ' ', 7);
	*--at = ' ';
	stop = at;
	at = pad(rt_digits(at, time % 1000000000), at, '0', 9);
	*--at = '.';
	at = rt_digits(at, time / 1000000000);
	if (event->time < 0)
		*--at = '-';
	at = pad(at, stop, ' ', 14);
	fwrite_unlocked(at, 1, end - at, stdout);
}

static void put_text(struct dump *dump, const struct nt_read_event *event)
{
	put_columns(event);
	put_name(dump);
	if (!rt_put_fields(stdout, event, &dump->scratch))
		put_payload(event, false);
	put_labels(&event->labels, false);
	PUT("\n");
	put_stack(dump, event);
}

static void put_events(struct dump *dump)
{
	static char buffer[64 << 10];
	const struct nt_read_event *event;

	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	dump->stacks.value_size = sizeof(struct span);
	dump->text_stream = cli_allocated(open_memstream(&dump->texts, &dump->texts_size));
	while (!ferror_unlocked(stdout) && (event = rt_trace_next(&dump->trace)))
		(dump->json ? put_json : put_text)(dump, event);
	fclose(dump->text_stream);
	free(dump->texts);
	nt_table_free(&dump->stacks);
	nt_buffer_free(&dump->scratch);
}

int cli_dump(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 CLI_FILTER_OPTIONS };
	struct cli_filter filter = { 0 };
	struct dump dump = { 0 };
	struct stat out;

	while (cli_filter_option(&filter, argc, argv, "", options, help) != -1)
		dump.json = true;
	/* Progress would get among the events, on a terminal or in a pager. */
	if (fstat(STDOUT_FILENO, &out) || isatty(STDOUT_FILENO) || S_ISFIFO(out.st_mode))
		cli_progress_forbid();
	if (cli_input_open(&dump.trace, &filter, argv + optind))
		return CLI_FAILED;
	put_events(&dump);
	return cli_input_close(&dump.trace);
}
