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

void ring_writer_open(struct ring_writer *writer, const struct ring_set *set, uint32_t *bell,
		      uint64_t wait_ns, bool rseq)
{
	struct ring first = ring_set_ring(set, 0);

	writer->set = *set;
	writer->bell = bell;
	writer->wait_ns = wait_ns;
	writer->controls = first.control;
	writer->data = first.data;
	writer->ring_size = set->shape.ring_size;
	writer->wrap = first.wrap;
	writer->max_length = first.max_length;
	rt_atomic_store(&set->header->atomic, !rseq, RELAXED);
	if (rseq) {
		rt_atomic_store(&ring_rseq_offset, __rseq_offset, RELAXED);
		rt_atomic_store(&writer->rseq_cpus, set->shape.cpus, RELEASE);
		/* Stands in for an acquire between the sections' loads of a gate and of these. */
		membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ);
	}
}

bool ring_writer_close(struct ring_writer *writer)
{
	uint64_t deadline = rt_now() + CLOSE_DEADLINE;
	bool clear = !writer->rseq_cpus || !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ);

	__atomic_thread_fence(__ATOMIC_SEQ_CST); /* with the count in append_slowly() */
	for (size_t shard = 0; shard < RING_USER_SHARDS; shard++) {
		while (rt_atomic_load(&writer->users[shard].count, ACQUIRE)) {
			if (rt_now() > deadline)
				return false;
			usleep(100);
		}
	}
	rt_atomic_store(&writer->rseq_cpus, 0, RELAXED);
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

/* True once the record fits under the limit at *@head; false if it has to be dropped. */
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
	if (!(attempt->message->tid & RING_TID_NO_EVENT))
		__atomic_fetch_add(&control->lost, 1, __ATOMIC_RELAXED);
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
	struct ring ring = ring_set_ring(&attempt->writer->set, index);
	uint64_t head;

	while (find_room(attempt, &ring, &head))
		if (ring_try_append(&ring, head, schema, attempt->message))
			return;
}

static bool gather(const struct attempt *attempt)
{
	const struct ring_message *message = attempt->message;

	return ring_rseq_gather(attempt->writer, attempt->gate,
				ring_tag(message->tid, message->size), message->stamp,
				(struct iovec){ 0 }, message->pieces, message->count);
}

/* False if the record is still to be written. */
static bool append_rseq(struct attempt *attempt)
{
	for (int try = 0; try < MAX_TRIES && rt_atomic_load(attempt->gate, RELAXED); try++) {
		uint32_t cpu = ring_rseq_area()->cpu_id;
		struct ring ring;
		uint64_t head;

		if (cpu >= attempt->writer->set.shape.cpus)
			break;
		ring = ring_set_ring(&attempt->writer->set, cpu);
		if (!find_room(attempt, &ring, &head) || gather(attempt))
			return true;
	}
	return false;
}

static __attribute__((noinline)) void append_slowly(struct attempt attempt)
{
	struct ring_writer *writer = attempt.writer;
	int saved_errno = errno;
	uint32_t cpu = sched_getcpu(), *users = &writer->users[cpu % RING_USER_SHARDS].count;
	uint16_t schema;

	depth++;
	__atomic_fetch_add(users, 1, __ATOMIC_SEQ_CST); /* with ring_writer_close() */
	schema = rt_atomic_load(attempt.gate, SEQ_CST);
	if (schema && !writer->rseq_cpus)
		append_atomic(&attempt, cpu % writer->set.shape.cpus, schema);
	else if (schema && !append_rseq(&attempt))
		append_atomic(&attempt, writer->set.shape.cpus, schema);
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

	if (!fits || !rt_atomic_load(&writer->rseq_cpus, ACQUIRE) || !gather(&attempt))
		append_slowly(attempt);
}
