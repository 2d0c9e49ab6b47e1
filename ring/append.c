// SPDX-License-Identifier: MIT
#include "ring/append.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/clock.h"
#include "ring/overflow.h"

/* A debugger's single step, or a storm of signals, can abort a section every time. */
#define MAX_TRIES 16
/* A waiting writer looks at its gate this often. */
#define WAIT_SLICE (20 * RT_MS)
#define CLOSE_DEADLINE RT_SECOND

ptrdiff_t ring_rseq_offset;

/* Above 0 while this thread counts among some writer's users. */
static __thread unsigned depth __attribute__((tls_model("initial-exec")));

struct attempt {
	struct ring_writer *writer;
	const uint16_t *gate;
	const struct ring_message *message;
	size_t length;
	uint64_t deadline;
};

static int membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0) ? -errno : 0;
}

int ring_rseq_prepare(void)
{
	return __rseq_size ? membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ) : -ENOSYS;
}

static struct ring_target target_of(struct ring first, uint32_t size, uint32_t rseq_cpus)
{
	return (struct ring_target){ first.control, first.data, size,
				     rseq_cpus,	    first.wrap, first.max_length };
}

void ring_writer_open(struct ring_writer *writer, const struct ring_set *set, uint32_t *bell,
		      uint64_t wait_ns, bool rseq)
{
	writer->set = *set;
	writer->bell = bell;
	writer->wait_ns = wait_ns;
	writer->budget = ring_overflow_budget(&set->shape);
	writer->target = target_of(ring_set_ring(set, 0), set->shape.ring_size, 0);
	writer->overflow = (struct ring_target){ 0 };
	if (writer->budget)
		writer->overflow = target_of(ring_set_ring(set, set->shape.cpus + 1),
					     set->shape.overflow_size, set->shape.cpus);
	rt_atomic_store(&set->header->atomic, !rseq, RELAXED);
	if (rseq) {
		rt_atomic_store(&ring_rseq_offset, __rseq_offset, RELAXED);
		rt_atomic_store(&writer->target.rseq_cpus, set->shape.cpus, RELEASE);
		/* Stands in for an acquire between the sections' loads of a gate and of these. */
		membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ);
	}
}

bool ring_writer_close(struct ring_writer *writer)
{
	uint64_t deadline = rt_now() + CLOSE_DEADLINE;
	bool clear =
		!writer->target.rseq_cpus || !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ);

	__atomic_thread_fence(__ATOMIC_SEQ_CST); /* with the count in append_slowly() */
	for (size_t shard = 0; shard < RING_USER_SHARDS; shard++) {
		while (rt_atomic_load(&writer->users[shard].count, ACQUIRE)) {
			if (rt_now() > deadline)
				return false;
			usleep(100);
		}
	}
	rt_atomic_store(&writer->target.rseq_cpus, 0, RELAXED);
	return clear;
}

bool ring_writer_abandon(struct ring_writer *writer)
{
	/* A signal handler forked, and may return into an append. */
	if (depth)
		return false;
	memset(writer, 0, sizeof(*writer));
	return true;
}

/* Sleeps until the reader may have moved on from @tail. False if this append must not wait. */
static bool wait_for_reader(struct attempt *attempt, struct ring_control *control, uint64_t tail)
{
	uint64_t now;

	if (!attempt->writer->wait_ns || rt_atomic_load(&control->given_up, RELAXED) == tail + 1 ||
	    ring_set_orphaned(&attempt->writer->set))
		return false;
	now = rt_now();
	if (!attempt->deadline)
		attempt->deadline = now + attempt->writer->wait_ns;
	if (now >= attempt->deadline) {
		rt_atomic_store(&control->given_up, tail + 1, RELAXED);
		return false;
	}
	rt_bell_arm(&control->waiting);
	if (rt_atomic_load(&control->tail, RELAXED) == tail)
		rt_bell_sleep(&control->waiting, MIN(attempt->deadline - now, WAIT_SLICE));
	return rt_atomic_load(attempt->gate, RELAXED);
}

/* True once the record fits under the limit at *@head; false if the ring is full. */
static bool find_room(struct attempt *attempt, const struct ring *ring, uint64_t *head)
{
	struct ring_control *control = ring->control;

	while (attempt->length <= ring->max_length) {
		uint64_t tail, end;
		bool fits;

		*head = rt_atomic_load(&control->head, RELAXED);
		end = *head + attempt->length;
		/* Both acquires pair with ring_read_release(). */
		if (!ring_before(rt_atomic_load(&control->limit, ACQUIRE), end))
			return true;
		tail = rt_atomic_load(&control->tail, ACQUIRE);
		fits = !ring_before(ring_room_end(tail), end);
		if (fits)
			rt_atomic_store(&control->limit, ring_room_end(tail), RELEASE);
		rt_bell_ring(attempt->writer->bell);
		if (fits)
			return true;
		if (!wait_for_reader(attempt, control, tail))
			break;
	}
	return false;
}

static bool find_overflow_room(struct attempt *attempt, uint32_t cpu, struct ring *ring,
			       uint64_t *head)
{
	struct ring_writer *writer = attempt->writer;
	struct ring_set *set = &writer->set;

	if (!writer->budget || cpu >= set->shape.cpus || ring_set_orphaned(set) ||
	    !ring_overflow_map(set))
		return false;
	rt_atomic_store(&writer->overflow.data, rt_atomic_load(&set->overflow, RELAXED), RELEASE);
	*ring = ring_set_ring(set, set->shape.cpus + 1 + cpu);
	*head = rt_atomic_load(&ring->control->head, RELAXED);
	return ring_overflow_extend(set, ring, *head + attempt->length, writer->budget);
}

/* Sets @ring to number @index, or to its overflow ring. False if the record is dropped. */
static bool find_ring(struct attempt *attempt, uint32_t index, struct ring *ring, uint64_t *head)
{
	struct ring own = *ring = ring_set_ring(&attempt->writer->set, index);

	if (find_room(attempt, &own, head) ||
	    (attempt->length <= own.max_length && find_overflow_room(attempt, index, ring, head)))
		return true;
	if (!(attempt->message->tid & RING_TID_NO_EVENT))
		__atomic_fetch_add(&own.control->lost, 1, __ATOMIC_RELAXED);
	return false;
}

bool ring_try_append(const struct ring *ring, uint64_t head, uint16_t schema,
		     const struct ring_message *message)
{
	struct ring_record *record = ring_record_at(ring, head);
	uint64_t end = ring_advance(ring, head, ring_record_length(message->size));
	uint64_t tag = ring_tag(message->tid, message->size) | schema;
	uint8_t *at = record->payload;

	if (!__atomic_compare_exchange_n(&ring->control->head, &head, end, true, __ATOMIC_RELEASE,
					 __ATOMIC_RELAXED))
		return false;
	rt_atomic_store(&record->tag, tag | RING_TAG_PENDING, RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE); /* the tag comes first, for skip_gap() */
	record->stamp = message->stamp;
	for (size_t i = 0; i < message->count; i++)
		if (message->pieces[i].iov_len)
			at = mempcpy(at, message->pieces[i].iov_base, message->pieces[i].iov_len);
	rt_atomic_store(&record->tag, tag, RELEASE); /* to ring_read_next() */
	return true;
}

static void append_atomic(struct attempt *attempt, uint32_t index, uint16_t schema)
{
	struct ring ring;
	uint64_t head;

	while (find_ring(attempt, index, &ring, &head))
		if (ring_try_append(&ring, head, schema, attempt->message))
			return;
}

static bool gather(const struct attempt *attempt, const struct ring_target *target)
{
	const struct ring_message *message = attempt->message;

	return ring_rseq_gather(target, attempt->gate, ring_tag(message->tid, message->size),
				message->stamp, (struct iovec){ 0 }, message->pieces,
				message->count);
}

/* Whether the ring is full and its reader woken, as for all but a few records of a burst. */
static bool still_overflows(const struct attempt *attempt, uint32_t cpu)
{
	const struct ring_writer *writer = attempt->writer;
	const struct ring_control *control = &writer->set.controls[cpu];

	return rt_atomic_load(&writer->overflow.data, ACQUIRE) && !writer->wait_ns &&
	       attempt->length <= writer->target.max_length &&
	       !rt_atomic_load(writer->bell, RELAXED) &&
	       ring_before(ring_room_end(rt_atomic_load(&control->tail, RELAXED)),
			   rt_atomic_load(&control->head, RELAXED) + attempt->length);
}

/* False if the record is still to be written. Out of line, to spare atomic writers its stack. */
static __attribute__((noinline)) bool append_rseq(struct attempt *attempt)
{
	const struct ring_writer *writer = attempt->writer;

	for (int try = 0; try < MAX_TRIES && rt_atomic_load(attempt->gate, RELAXED); try++) {
		uint32_t cpu = ring_rseq_area()->cpu_id;
		struct ring ring;
		uint64_t head;

		if (cpu >= writer->set.shape.cpus)
			break;
		if (still_overflows(attempt, cpu) && gather(attempt, &writer->overflow))
			return true;
		if (!find_ring(attempt, cpu, &ring, &head) ||
		    gather(attempt, ring.control == &writer->set.controls[cpu] ? &writer->target
									       : &writer->overflow))
			return true;
	}
	return false;
}

static __attribute__((noinline)) void append_slowly(struct attempt *attempt)
{
	struct ring_writer *writer = attempt->writer;
	int saved_errno = errno;
	uint32_t cpu = sched_getcpu(), *users = &writer->users[cpu % RING_USER_SHARDS].count;
	uint16_t schema;

	depth++;
	__atomic_fetch_add(users, 1, __ATOMIC_SEQ_CST); /* with ring_writer_close() */
	schema = rt_atomic_load(attempt->gate, SEQ_CST);
	if (schema && !writer->target.rseq_cpus)
		append_atomic(attempt, cpu % writer->set.shape.cpus, schema);
	else if (schema && !append_rseq(attempt))
		append_atomic(attempt, writer->set.shape.cpus, schema);
	__atomic_fetch_sub(users, 1, __ATOMIC_RELEASE);
	depth--;
	errno = saved_errno;
}

void ring_append(struct ring_writer *writer, const uint16_t *gate,
		 const struct ring_message *message)
{
	bool fits = message->size <= RING_MAX_PAYLOAD;
	size_t length = fits ? ring_record_length(message->size) : SIZE_MAX;
	struct attempt attempt = { writer, gate, message, length, 0 };

	if (!fits || !rt_atomic_load(&writer->target.rseq_cpus, ACQUIRE) ||
	    !gather(&attempt, &writer->target))
		append_slowly(&attempt);
}
