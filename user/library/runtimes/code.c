// SPDX-License-Identifier: MIT
/*
 * A JIT's functions. Each session gets all that there are, and then every change. What its ring
 * has no room for waits in an outbox, which the thread ringtrace-code empties.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/log.h"
#include "user/base/sized.h"
#include "user/library/events/helper.h"
#include "user/library/runtimes/runtimes.h"
#include "user/protocol/records/code_map.h"

/* An ending session is waited for this long while it takes nothing, and this long in all. */
#define TIMEOUT RT_SECOND
#define MAX_WAIT (10 * RT_SECOND)
/* An outbox that is this much larger than the map starts over from the map. */
#define MAX_BACKLOG (64 << 20)
#define EVER_SINCE 1 /* the time of what was there before the session */

static struct outbox {
	struct rt_buffer changes;
	size_t sent;
	size_t first;	  /* where the first change starts that is not wholly sent */
	bool said_late;	  /* the flusher knows that more is to come */
	uint64_t moved;	  /* when a piece last went */
	uint64_t closing; /* since when, or 0 */
} outboxes[RINGTRACE_MAX_SESSIONS];

static struct rt_code_map map;
static uint32_t open_slots, late_slots;
static void send_the_rest(struct rt_caller *self);
static struct rt_helper helper = { .name = "ringtrace-code", .work = send_the_rest };

static struct rt_code_change *change_at(const struct outbox *box, size_t offset)
{
	return (struct rt_code_change *)(box->changes.data + offset);
}

/* The offset of the first change that does not end by @end. */
static size_t first_unfinished(const struct outbox *box, size_t end)
{
	size_t at = box->first;

	while (at < end && at + rt_code_size(change_at(box, at)) <= end)
		at += rt_code_size(change_at(box, at));
	return at;
}

static bool send_piece(unsigned slot, size_t size)
{
	struct outbox *box = &outboxes[slot];
	size_t first = first_unfinished(box, box->sent + size);
	struct rt_runtime_head head = { RT_RUNTIME_CODE, 0 };

	if (first < box->changes.size)
		head.late = change_at(box, first)->time;
	if (!rt_runtime_send(slot, 0, head, box->changes.data + box->sent, size))
		return false;
	box->sent += size;
	box->first = first;
	box->said_late = head.late;
	if (head.late)
		box->moved = rt_now();
	return true;
}

static void empty(unsigned slot)
{
	struct outbox *box = &outboxes[slot];

	rt_buffer_free(&box->changes);
	*box = (struct outbox){ .closing = box->closing };
	late_slots &= ~(1u << slot);
}

static void drop_sent(struct outbox *box)
{
	if (box->first <= box->changes.size / 2)
		return;
	memmove(box->changes.data, change_at(box, box->first), box->changes.size - box->first);
	box->changes.size -= box->first;
	box->sent -= box->first;
	box->first = 0;
}

static void send_what_fits(unsigned slot)
{
	struct outbox *box = &outboxes[slot];

	while (box->sent < box->changes.size) {
		if (send_piece(slot, MIN(box->changes.size - box->sent, RT_RUNTIME_BATCH)))
			continue;
		if (!box->said_late)
			send_piece(slot, 0);
		drop_sent(box);
		late_slots |= 1u << slot;
		return;
	}
	empty(slot);
}

static void send_the_rest(struct rt_caller *self)
{
	while (late_slots) {
		for (uint32_t slots = late_slots; slots; slots &= slots - 1)
			send_what_fits(__builtin_ctz(slots));
		if (late_slots)
			rt_runtime_await_room(__builtin_ctz(late_slots), self);
	}
}

static void send(unsigned slot)
{
	if (!helper.running || !(late_slots & 1u << slot))
		send_what_fits(slot);
	if (late_slots && !helper.running)
		rt_helper_wake(&helper);
}

static void post(struct outbox *box, struct rt_code_change *change, uint64_t time)
{
	change->time = time;
	rt_put(&box->changes, change, rt_code_size(change));
}

/* Posts an unload of everything at @cleared, and then every function at @loaded. */
static void post_all(struct outbox *box, uint64_t cleared, uint64_t loaded)
{
	post(box, &(struct rt_code_change){ .end = UINT64_MAX }, cleared);
	rt_symbols_each(symbol, &map.symbols)
		post(box, symbol->data, loaded);
}

/* The first change stays, as a part of it may have been sent. */
static void start_over(struct outbox *box, uint64_t now)
{
	const struct rt_code_change *first = change_at(box, box->first);

	box->changes.size = box->first + rt_code_size(first);
	post_all(box, first->time, now);
}

/* Call it once the map has the change. */
static int tell_sessions(struct rt_code_change *change)
{
	uint64_t now = rt_now();
	int err = 0;

	for (uint32_t slots = open_slots; slots; slots &= slots - 1) {
		struct outbox *box = &outboxes[__builtin_ctz(slots)];

		if (box->changes.size - box->first > map.bytes + MAX_BACKLOG)
			start_over(box, now);
		else
			post(box, change, now);
		err = box->changes.failed ? -ENOMEM : err;
		box->changes.failed = false;
		send(__builtin_ctz(slots));
	}
	return err;
}

void rt_code_open(unsigned slot)
{
	open_slots |= 1u << slot;
	outboxes[slot].closing = 0;
	if (map.symbols.count) {
		/* The flusher holds its samples from now on, as the copy takes a while. */
		rt_runtime_send(slot, 0, (struct rt_runtime_head){ RT_RUNTIME_CODE, EVER_SINCE },
				NULL, 0);
		post_all(&outboxes[slot], EVER_SINCE, EVER_SINCE);
		send(slot);
	}
}

static bool is_worth_waiting(unsigned slot, uint64_t since)
{
	uint64_t now = rt_now();

	return late_slots & 1u << slot && !ring_set_orphaned(&rt_writers[slot].set) &&
	       now < MAX(since, outboxes[slot].moved) + TIMEOUT && now < since + MAX_WAIT;
}

bool rt_code_close(unsigned slot)
{
	struct outbox *box = &outboxes[slot];

	box->closing = box->closing ?: rt_now();
	if (is_worth_waiting(slot, box->closing))
		return false;
	if (late_slots & 1u << slot)
		rt_log(RINGTRACE_WARNING,
		       "a session ends without the latest names of generated code, as its reader fell behind");
	empty(slot);
	open_slots &= ~(1u << slot);
	return true;
}

void rt_code_forked(void)
{
	open_slots = 0;
	while (late_slots)
		empty(__builtin_ctz(late_slots));
}

static bool is_idle(uint64_t since)
{
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		if (is_worth_waiting(slot, since))
			return false;
	return late_slots || !helper.running;
}

void rt_code_wait(void)
{
	RT_GUARD(caller, &rt_events);
	uint64_t since = rt_now();

	rt_wait_until(&caller, is_idle(since), MAX_WAIT);
	rt_helper_join(&helper);
}

static bool is_range(uint64_t start, uint64_t length)
{
	return start && length && length <= INT32_MAX && start + length > start;
}

static int check(const struct ringtrace_code *code)
{
	int err = rt_check_size(code, sizeof(*code), "ringtrace_code");

	if (err)
		return err;
	if (!is_range((uintptr_t)code->start, code->length) || !code->name || !*code->name)
		return rt_fail(-EINVAL, "code needs a name, a start, and a length under 2 GiB");
	if (code->line_count > RINGTRACE_MAX_LINES)
		return rt_fail(-E2BIG, "%.200s has over %d lines; merge some", code->name,
			       RINGTRACE_MAX_LINES);
	for (size_t i = 0; i < code->line_count; i++)
		if (!code->lines || code->lines[i].offset > code->length ||
		    code->lines[i].line > INT32_MAX ||
		    (i && code->lines[i].offset < code->lines[i - 1].offset))
			return rt_fail(
				-EINVAL,
				"the lines of %.200s must be in order of offset, within its length, and under 2^31",
				code->name);
	return 0;
}

static struct rt_code_change *pack(const struct ringtrace_code *code)
{
	const char *file = code->file ?: "";
	struct rt_code_change *packed, head = {
		.start = (uintptr_t)code->start,
		.end = (uintptr_t)code->start + code->length,
		.line_count = code->line_count,
		.name_size = strnlen(code->name, RINGTRACE_MAX_SYMBOL) + 1,
		.file_size = strnlen(file, RINGTRACE_MAX_SYMBOL) + 1,
	};

	packed = calloc(1, rt_code_size(&head));
	if (!packed)
		return NULL;
	*packed = head;
	if (code->line_count)
		memcpy(packed->lines, code->lines, code->line_count * sizeof(*code->lines));
	memcpy(rt_code_name(packed), code->name, head.name_size - 1);
	memcpy(rt_code_file(packed), file, head.file_size - 1);
	return packed;
}

/* Takes over @code. */
static int load(struct rt_code_change *code)
{
	struct rt_code_change range = { .start = code->start, .end = code->end };

	rt_code_map_clear(&map, code->start, code->end);
	if (rt_code_map_add(&map, code))
		return tell_sessions(code);
	tell_sessions(&range);
	return -ENOMEM;
}

static int unload(const struct rt_code_change *code)
{
	struct rt_code_change range = { .start = code->start, .end = code->end };

	rt_code_map_clear(&map, range.start, range.end);
	return tell_sessions(&range);
}

static int move(const struct rt_code_change *code, uint64_t to)
{
	struct rt_code_change *moved;
	int err;

	if (!is_range(to, code->end - code->start))
		return -EINVAL;
	moved = malloc(rt_code_size(code));
	if (!moved)
		return -ENOMEM;
	memcpy(moved, code, rt_code_size(code));
	moved->start = to;
	moved->end = to + (code->end - code->start);
	err = unload(code);
	return load(moved) ?: err;
}

static struct rt_code_change *starting_at(const void *start)
{
	struct rt_code_change *code = rt_code_map_find(&map, (uintptr_t)start);

	return code && code->start == (uintptr_t)start ? code : NULL;
}

int ringtrace_code_load(const struct ringtrace_code *code)
{
	rt_events_watch_forks();
	RT_GUARD(caller, &rt_events);
	int err = check(code);
	struct rt_code_change *packed = err ? NULL : pack(code);

	return packed ? load(packed) : err ?: -ENOMEM;
}

int ringtrace_code_move(const void *start, const void *to)
{
	RT_GUARD(caller, &rt_events);
	struct rt_code_change *code = starting_at(start);

	return code ? move(code, (uintptr_t)to) : -ENOENT;
}

int ringtrace_code_unload(const void *start)
{
	RT_GUARD(caller, &rt_events);
	struct rt_code_change *code = starting_at(start);

	return code ? unload(code) : -ENOENT;
}
