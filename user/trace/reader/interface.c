// SPDX-License-Identifier: MIT
/* libringtrace-reader: the public functions, over the decoder, the byte source and the names. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nettrace/read/values.h"
#include "ring/clock.h"
#include "ringtrace_reader.h"
#include "user/base/sized.h"
#include "user/protocol/ipc/listener.h"
#include "user/trace/reader/names.h"

struct ringtrace_reader {
	struct rt_source *source; /* or else a @listener */
	struct ringtrace_listener *listener;
	uint64_t deadline; /* of the wait for it */
	bool timed_out;
	struct nt_reader *reader;
	struct rt_names names;
	bool named;
	int error; /* from the names; it ended the reading */
	const struct nt_read_event *last;
	struct ringtrace_reader_event event;
	struct ringtrace_reader_status status;
	struct rt_buffer scratch;
	struct rt_frame frame;
};

struct visitor {
	ringtrace_reader_value_fn *visit;
	void *context;
};

static int take_options(struct ringtrace_reader_options *ours,
			const struct ringtrace_reader_options *theirs)
{
	if (rt_sized_import(ours, theirs, 0, sizeof(*ours), "ringtrace_reader_options"))
		return -EINVAL;
	return ours->flags & ~(uint64_t)RINGTRACE_READER_NO_NAMES ? -EINVAL : 0;
}

static int error_of(const struct nt_read_status *status)
{
	return status->ending < NT_DAMAGED ? 0 : status->error ?: -EBADMSG;
}

static ssize_t read_listener(void *context, void *data, size_t size)
{
	struct ringtrace_listener *listener = ((struct ringtrace_reader *)context)->listener;

	return listener->read(listener, data, size);
}

static bool await_listener(void *context)
{
	struct ringtrace_reader *reader = context;

	reader->timed_out = !reader->listener->wait(reader->listener, reader->deadline);
	return !reader->timed_out;
}

/* After a fork, nothing in it may be touched: another thread may have been changing it. */
static bool is_inherited(const struct ringtrace_reader *reader)
{
	return reader->listener && reader->listener->is_inherited(reader->listener);
}

static int start(struct ringtrace_reader *reader, const struct ringtrace_reader_options *options)
{
	struct nt_range range = { options->from_ns ?: INT64_MIN,
				  options->to_ns ? MAX(options->to_ns, -INT64_MAX) - 1
						 : INT64_MAX };
	struct nt_source source = { .read = rt_source_read, .context = reader->source };
	int err;

	if (reader->listener)
		source = (struct nt_source){ .read = read_listener,
					     .ready = await_listener,
					     .context = reader };
	source.range = &range;
	reader->named = !(options->flags & RINGTRACE_READER_NO_NAMES);
	reader->reader = nt_reader_open(&source);
	err = reader->reader ? error_of(nt_reader_status(reader->reader)) : -ENOMEM;
	if (err || !reader->named || reader->listener)
		return err;
	return rt_names_look_ahead(&reader->names, reader->source,
				   nt_reader_header(reader->reader));
}

static void destroy(struct ringtrace_reader *reader)
{
	if (!reader)
		return;
	if (reader->listener)
		reader->listener->close(reader->listener);
	nt_reader_close(reader->reader);
	rt_source_close(reader->source);
	rt_names_free(&reader->names);
	rt_buffer_free(&reader->scratch);
	free(reader);
}

static int open_reader(struct ringtrace_reader **out, const char *path, int fd,
		       struct ringtrace_listener *listener,
		       const struct ringtrace_reader_options *given)
{
	struct ringtrace_reader *reader = calloc(1, sizeof(*reader));
	struct ringtrace_reader_options options;
	int err = take_options(&options, given) ?: !out ? -EINVAL : reader ? 0 : -ENOMEM;
	const char *cause;

	if (reader)
		reader->listener = listener;
	else if (listener)
		listener->close(listener);
	if (!err) {
		if (!listener)
			err = path ? rt_source_open(&reader->source, path)
				   : rt_source_open_fd(&reader->source, fd);
		err = err ?: start(reader, &options);
	}
	if (out)
		*out = err ? NULL : reader;
	if (!err)
		return 0;
	cause = reader && reader->reader ? nt_reader_status(reader->reader)->cause : "";
	if (options.error)
		snprintf(options.error, options.error_size, "%s", *cause ? cause : strerror(-err));
	destroy(reader);
	return err;
}

int ringtrace_reader_open(struct ringtrace_reader **reader, const char *path,
			  const struct ringtrace_reader_options *options)
{
	return open_reader(reader, path ?: "", -1, NULL, options);
}

int ringtrace_reader_open_fd(struct ringtrace_reader **reader, int fd,
			     const struct ringtrace_reader_options *options)
{
	return open_reader(reader, NULL, fd, NULL, options);
}

int ringtrace_reader_open_listener(struct ringtrace_reader **reader,
				   struct ringtrace_listener *listener,
				   const struct ringtrace_reader_options *options)
{
	if (listener && !listener->is_inherited(listener))
		return open_reader(reader, NULL, -1, listener, options);
	if (reader)
		*reader = NULL;
	return listener ? -ESRCH : -EINVAL;
}

void ringtrace_reader_close(struct ringtrace_reader *reader)
{
	if (reader && !is_inherited(reader))
		destroy(reader);
}

/* restrict lets neighbouring members move together. */
static inline void describe(struct ringtrace_reader_event *restrict event,
			    const struct nt_read_event *restrict from)
{
	const struct nt_read_schema *schema = from->schema;

	event->provider = schema->provider;
	event->name = schema->name;
	event->keywords = schema->keywords;
	event->id = schema->id;
	event->version = schema->version;
	event->level = schema->level;
	event->opcode = schema->opcode;
	event->time_ns = from->time;
	event->pid = from->thread->pid;
	event->tid = from->thread->tid;
	event->thread_name = from->thread->name;
	event->cpu = (int32_t)from->cpu;
	event->activity_id = from->labels->activity;
	event->related_activity_id = from->labels->related;
	event->stack = from->stack->frames;
	event->depth = from->stack->depth;
	event->payload = from->payload;
	event->payload_size = from->size;
}

static inline int give(struct ringtrace_reader *reader, const struct nt_read_event *next,
		       const struct ringtrace_reader_event **event)
{
	describe(&reader->event, next);
	reader->last = next;
	*event = &reader->event;
	return 1;
}

/* Learns the names in @next, and goes on to the first event that is in the range. */
static __attribute__((noinline)) int give_unusual(struct ringtrace_reader *reader,
						  const struct nt_read_event *next,
						  const struct ringtrace_reader_event **event)
{
	for (; next; next = reader->error ? NULL : nt_reader_next(reader->reader)) {
		if (next->schema->naming && reader->named)
			reader->error = rt_names_learn(&reader->names, next);
		if (!next->outside)
			return give(reader, next, event);
	}
	reader->last = NULL;
	*event = NULL;
	return reader->error ?: error_of(nt_reader_status(reader->reader));
}

static inline int next_event(struct ringtrace_reader *reader,
			     const struct ringtrace_reader_event **event)
{
	const struct nt_read_event *next = reader->error ? NULL : nt_reader_next(reader->reader);

	return next && !next->schema->naming ? give(reader, next, event)
					     : give_unusual(reader, next, event);
}

int ringtrace_reader_wait(struct ringtrace_reader *reader,
			  const struct ringtrace_reader_event **event, int timeout_ms)
{
	int result;

	*event = NULL;
	if (is_inherited(reader))
		return -ESRCH;
	reader->deadline = timeout_ms < 0 ? UINT64_MAX
			   : timeout_ms	  ? rt_now() + timeout_ms * RT_MS
					  : 0;
	reader->timed_out = false;
	result = next_event(reader, event);
	return reader->timed_out ? -ETIMEDOUT : result;
}

int ringtrace_reader_next(struct ringtrace_reader *reader,
			  const struct ringtrace_reader_event **event)
{
	return reader->listener ? ringtrace_reader_wait(reader, event, -1)
				: next_event(reader, event);
}

static inline void pass_value(void *context, const struct nt_value *from)
{
	static const enum ringtrace_reader_kind kinds[] = {
		[NT_VALUE_BOOL] = RINGTRACE_READER_BOOL,
		[NT_VALUE_SIGNED] = RINGTRACE_READER_SIGNED,
		[NT_VALUE_UNSIGNED] = RINGTRACE_READER_UNSIGNED,
		[NT_VALUE_F32] = RINGTRACE_READER_FLOAT,
		[NT_VALUE_F64] = RINGTRACE_READER_FLOAT,
		[NT_VALUE_TEXT] = RINGTRACE_READER_TEXT,
		[NT_VALUE_LIST] = RINGTRACE_READER_LIST,
		[NT_VALUE_OBJECT] = RINGTRACE_READER_OBJECT,
		[NT_VALUE_END] = RINGTRACE_READER_END,
	};
	struct ringtrace_reader_value value = { kinds[from->kind], from->name, .u = from->u };
	const struct visitor *visitor = context;

	visitor->visit(visitor->context, &value);
}

int ringtrace_reader_fields(struct ringtrace_reader *reader, ringtrace_reader_value_fn *visit,
			    void *context)
{
	struct visitor visitor = { visit, context };

	if (!reader->last)
		return -EINVAL;
	if (nt_read_values(reader->last, &reader->scratch, pass_value, &visitor))
		return 0;
	return reader->scratch.failed ? -ENOMEM : -EBADMSG;
}

int ringtrace_reader_labels(struct ringtrace_reader *reader, ringtrace_reader_value_fn *visit,
			    void *context)
{
	if (!reader->last)
		return -EINVAL;
	for (size_t i = 0; i < reader->last->labels->count; i++) {
		const struct nt_read_label *label = &reader->last->labels->others[i];
		struct ringtrace_reader_value value = { RINGTRACE_READER_SIGNED, label->key,
							.i = label->number };

		if (label->text) {
			value.kind = RINGTRACE_READER_TEXT;
			value.text = label->text;
		}
		visit(context, &value);
	}
	return 0;
}

int ringtrace_reader_frame(struct ringtrace_reader *reader, size_t index, const char **function,
			   const char **module)
{
	if (!reader->last)
		return -EINVAL;
	if (index >= reader->event.depth)
		return -ERANGE;
	rt_names_frame(&reader->names, reader->event.pid, reader->event.stack[index],
		       &reader->frame);
	if (function)
		*function = rt_frame_function(&reader->frame);
	if (module)
		*module = reader->frame.module;
	return 0;
}

int ringtrace_reader_locations(struct ringtrace_reader *reader, size_t index,
			       ringtrace_reader_location_fn *visit, void *context)
{
	const struct rt_frame *frame = &reader->frame;
	int err = ringtrace_reader_frame(reader, index, NULL, NULL);

	for (uint32_t i = 0; !err && i < frame->count; i++) {
		const struct rt_location *from = &frame->locations[i];

		visit(context, &(struct ringtrace_reader_location){
				       from->function, from->file, from->line, (int)frame->kind,
				       frame->module, frame->named, i + 1 < frame->count,
				       from->parameters });
	}
	return err;
}

const struct ringtrace_reader_status *ringtrace_reader_get_status(struct ringtrace_reader *reader)
{
	const struct nt_read_header *header = nt_reader_header(reader->reader);
	const struct nt_read_status *status = nt_reader_status(reader->reader);

	reader->status = (struct ringtrace_reader_status){
		.version = header->version,
		.pointer_size = header->pointer_size,
		.start_utc_ns = (int64_t)((uint64_t)header->start_utc.tv_sec * 1000000000 +
					  header->start_utc.tv_nsec),
		.lost = status->lost,
		.disordered = status->disordered,
		.offset = status->offset,
		.cause = reader->error == -E2BIG ? "its names pass the limit of 1 GB"
			 : reader->error	 ? "out of memory"
						 : status->cause,
		.complete = status->ending == NT_COMPLETE && !reader->error,
	};
	return &reader->status;
}

const char *ringtrace_reader_key(const struct ringtrace_reader *reader, const char *key)
{
	return nt_header_key(nt_reader_header(reader->reader), key);
}
