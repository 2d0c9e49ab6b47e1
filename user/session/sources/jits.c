// SPDX-License-Identifier: MIT
#include "user/session/sources/jits.h"

#include <stdlib.h>
#include <sys/param.h>

#include "ring/clock.h"
#include "user/base/pqueue.h"
#include "user/base/sorted.h"
#include "user/session/sources/jit_names.h"

/* How long samples wait for a program that has said that it has more changes, and sends none. */
#define TIMEOUT (5 * RT_SECOND)
#define MAX_BYTES ((size_t)1 << 30)

struct rt_jit {
	struct rt_jit *next;
	struct rt_jit **owner; /* NULL once it has ended */
	uint64_t end;	       /* of its latest pass */
	struct rt_jit_names names;
	struct rt_buffer partial;  /* the start of a change */
	uint64_t late;		   /* the time of the first change that it has yet to send, or 0 */
	uint64_t heard;		   /* when it last sent anything */
	uint64_t latest;	   /* the time of its last change */
	rt_vector(uint64_t) times; /* of the changes that waited as the pass began, or came since */
	size_t applied;		   /* of those */
	size_t waiting;		   /* its events */
	size_t waiting_bytes;
	rt_earliest_times needed; /* of this pass's stacks */
};

static bool is_before(const struct rt_jit_event *a, const struct rt_jit_event *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

static bool push(struct rt_jits *jits, struct rt_jit_event event)
{
	event.number = jits->queued++;
	if (!rt_pqueue_push(&jits->queue, is_before, event))
		return false;
	event.jit->waiting++;
	return true;
}

static bool is_sound(const struct rt_code_change *change)
{
	return change->start < change->end && change->line_count <= RINGTRACE_MAX_LINES &&
	       MAX(change->name_size, change->file_size) <= RINGTRACE_MAX_SYMBOL + 1 &&
	       (!change->name_size ||
		(change->file_size && change->end - change->start <= INT32_MAX));
}

static bool enqueue(struct rt_jits *jits, struct rt_jit *jit, const struct rt_code_change *sent)
{
	size_t size = rt_code_size(sent);
	bool too_much = sent->name_size && jit->names.map.bytes + jit->waiting_bytes > MAX_BYTES;
	struct rt_code_change *change = too_much ? NULL : malloc(size);

	if (!change)
		return false;
	memcpy(change, sent, size);
	if (change->name_size)
		rt_code_file(change)[-1] = rt_code_file(change)[change->file_size - 1] = '\0';
	jit->latest = MAX(jit->latest, MIN(change->time, jit->heard));
	if (!push(jits,
		  (struct rt_jit_event){ .time = jit->latest, .jit = jit, .change = change })) {
		free(change);
		return false;
	}
	rt_push(&jit->times, jit->latest);
	jit->waiting_bytes += size;
	return true;
}

static bool take_changes(struct rt_jits *jits, struct rt_jit *jit)
{
	struct rt_buffer *in = &jit->partial;
	bool kept = true;
	size_t at = 0;

	while (!in->failed && in->size - at >= sizeof(struct rt_code_change)) {
		const struct rt_code_change *change = (struct rt_code_change *)(in->data + at);

		in->failed = !is_sound(change);
		if (in->failed || in->size - at < rt_code_size(change))
			break;
		kept &= enqueue(jits, jit, change);
		at += rt_code_size(change);
	}
	if (in->failed) {
		rt_buffer_clear(in);
		return false;
	}
	rt_buffer_remove(in, 0, at);
	return kept;
}

static struct rt_jit *add_jit(struct rt_jits *jits, struct rt_jit **owner, uint32_t pid)
{
	struct rt_jit *jit = malloc(sizeof(*jit));

	if (!jit)
		return NULL;
	*jit = (struct rt_jit){
		.next = jits->first, .owner = owner, .end = rt_now(), .names.pid = pid
	};
	return *owner = jits->first = jit;
}

bool rt_jit_take(struct rt_jits *jits, struct rt_jit **owner, uint32_t pid, uint64_t late,
		 const void *piece, size_t size)
{
	struct rt_jit *jit = *owner ?: add_jit(jits, owner, pid);

	if (!jit)
		return false;
	jit->late = late;
	jit->heard = rt_now();
	rt_put(&jit->partial, piece, size);
	return take_changes(jits, jit);
}

void rt_jit_has_modules(struct rt_jit *jit)
{
	if (jit)
		jit->names.has_modules = true;
}

void rt_jit_begin_pass(struct rt_jit *jit, uint64_t end)
{
	if (!jit)
		return;
	jit->end = end;
	rt_dict_free(&jit->needed.dict);
	rt_remove(&jit->times, 0, MIN(jit->applied, rt_count(&jit->times)));
	if (!rt_count(&jit->times))
		rt_vector_free(&jit->times);
	jit->applied = 0;
}

/* The same for two times if no change lies between them. */
static uint64_t epoch(const struct rt_jit *jit, uint64_t time)
{
	if (jit->late && jit->late <= time)
		return time;
	return rt_bisect(i, rt_count(&jit->times), jit->times.items[i] > time);
}

void rt_jit_need(struct rt_jits *jits, struct rt_jit *jit, const struct nt_event *event,
		 uint64_t time)
{
	uint64_t key[2];

	if (!jit)
		return;
	key[0] = rt_hash(event->stack, event->depth * sizeof(*event->stack), 0);
	key[1] = epoch(jit, time);
	if (!rt_is_earliest(&jit->needed, key, sizeof(key), time))
		return;
	for (uint32_t i = 0; i < event->depth; i++)
		push(jits, (struct rt_jit_event){ .time = time,
						  .jit = jit,
						  .address = event->stack[i],
						  .tid = event->tid });
}

void rt_jit_end(struct rt_jit *jit)
{
	if (jit)
		jit->owner = NULL;
}

uint64_t rt_jits_known(const struct rt_jits *jits, uint64_t until)
{
	for (const struct rt_jit *jit = jits->first; jit; jit = jit->next)
		if (jit->owner && jit->late && rt_now() < jit->heard + TIMEOUT)
			until = MIN(until, jit->late - 1);
	return until;
}

static struct rt_row_place place_of(const struct rt_jits *jits, const struct rt_jit *jit,
				    uint32_t tid, uint64_t time)
{
	uint32_t pid = jit->names.pid;

	return (struct rt_row_place){
		jits->writer,
		jits->stream,
		{ .pid = pid, .tid = tid ?: pid, .cpu = UINT32_MAX, .time = time, .sorted = true },
	};
}

static void replay(struct rt_jits *jits, uint64_t until)
{
	while (rt_count(&jits->queue) && jits->queue.items->time <= until) {
		struct rt_jit_event next = rt_pqueue_pop(&jits->queue, is_before);
		struct rt_row_place place = place_of(jits, next.jit, next.tid, next.time);

		next.jit->waiting--;
		if (!next.change) {
			rt_jit_names_write(&next.jit->names, &place, next.address);
			continue;
		}
		next.jit->applied++;
		next.jit->waiting_bytes -= rt_code_size(next.change);
		rt_jit_names_apply(&next.jit->names, &place, next.change);
	}
}

/* After an exec a pid has two, the newer first, and the older may have yet to end. */
void rt_jits_name(struct rt_jits *jits, const struct nt_event *event)
{
	replay(jits, event->time);
	for (struct rt_jit *jit = jits->first; jit; jit = jit->next) {
		struct rt_row_place place;

		if (jit->names.pid != event->pid || !jit->names.map.symbols.count)
			continue;
		place = place_of(jits, jit, event->tid, event->time);
		place.event.cpu = event->cpu;
		for (uint32_t i = 0; i < event->depth; i++)
			rt_jit_names_write(&jit->names, &place, event->stack[i]);
		return;
	}
}

static void free_first(struct rt_jit **link)
{
	struct rt_jit *jit = *link;

	*link = jit->next;
	if (jit->owner)
		*jit->owner = NULL;
	rt_code_map_free(&jit->names.map);
	rt_dict_free(&jit->names.modules);
	rt_buffer_free(&jit->partial);
	rt_vector_free(&jit->times);
	rt_dict_free(&jit->needed.dict);
	free(jit);
}

void rt_jits_advance(struct rt_jits *jits, uint64_t time)
{
	replay(jits, time);
	if (!rt_count(&jits->queue))
		rt_vector_free(&jits->queue);
	for (struct rt_jit **link = &jits->first, *jit; (jit = *link);) {
		if (jit->owner || jit->waiting || time < jit->end) {
			link = &jit->next;
			continue;
		}
		rt_jit_names_forget(&jit->names, place_of(jits, jit, 0, time));
		free_first(link);
	}
}

void rt_jits_forget(struct rt_jits *jits, uint64_t time)
{
	for (struct rt_jit *jit = jits->first; jit; jit = jit->next)
		rt_jit_names_forget(&jit->names, place_of(jits, jit, 0, time));
}

void rt_jits_free(struct rt_jits *jits)
{
	rt_each(event, &jits->queue)
		free(event->change);
	rt_vector_free(&jits->queue);
	while (jits->first)
		free_first(&jits->first);
}
