// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ring/append.h"
#include "ring/drain.h"
#include "tests/unit/suite.h"
#include "user/base/system.h"

#define SUITE "ring"
#define WRITERS 12
#define RECORDS 40000

static struct ring_set set;
static struct ring_writer writer;
static struct ring_reader *readers;
static struct ring_span span;
static uint16_t gate = 1;
static uint64_t read_count, lost_count;

static void open_rings(uint32_t cpus, uint64_t bytes, bool rseq, uint64_t wait_ns)
{
	struct ring_shape shape;

	ck_assert_int_eq(ring_shape_for(&shape, cpus, bytes), 0);
	ck_assert_int_eq(ring_set_create(&set, &shape, -1), 0);
	if (rseq)
		ck_assert_int_eq(ring_rseq_prepare(), 0);
	readers = calloc(cpus + 1, sizeof(*readers));
	for (uint32_t i = 0; i <= cpus; i++)
		ring_reader_init(&readers[i], &set, i);
	ring_writer_open(&writer, &set, &set.header->bell, wait_ns, rseq);
	ring_span_advance(&span);
}

static void drain(bool last, void (*check)(const struct ring_entry *))
{
	struct ring_entry entry;

	ring_span_advance(&span);
	for (uint32_t i = 0; i <= set.shape.cpus; i++) {
		ring_read_begin(&readers[i], last);
		for (; ring_read_next(&readers[i], &span, &entry); read_count++)
			check(&entry);
		lost_count += ring_read_end(&readers[i]);
	}
}

/* A payload's size and bytes follow from its writer and number, so a torn one shows. */
static size_t make_payload(uint8_t *out, uint32_t tid, uint32_t number)
{
	uint64_t seed = (uint64_t)tid << 32 | number, random = next_random(&seed);
	size_t size = sizeof(number) + random % (number % 4 ? 40 : 6000);

	memset(out, (int)(random >> 32), size);
	memcpy(out, &number, sizeof(number));
	out[size - 1] ^= size > sizeof(number) ? 0x55 : 0;
	return size;
}

static void append(uint32_t tid, uint32_t number)
{
	uint8_t payload[6100];
	size_t size = make_payload(payload, tid, number), cut = number % (size + 1);
	struct iovec pieces[] = { { payload, cut }, { NULL, 0 }, { payload + cut, size - cut } };
	struct iovec prefix = { payload, cut % 65 };
	struct iovec rest = { payload + prefix.iov_len, size - prefix.iov_len };
	uint64_t tag = ring_tag(tid, size);

	if (number % 3 == 1 && writer.target.rseq_cpus &&
	    ring_rseq_block(&writer.target, &gate, tag, ring_counter(), prefix, rest.iov_base,
			    rest.iov_len))
		return;
	if (number % 3 == 2 && writer.target.rseq_cpus &&
	    ring_rseq_gather(&writer.target, &gate, tag, ring_counter(), prefix, &rest, 1))
		return;
	ring_append(&writer, &gate, &(struct ring_message){ ring_counter(), tid, size, pieces, 3 });
}

static bool seen[2 * WRITERS][RECORDS];

static void check_record(const struct ring_entry *entry)
{
	uint32_t tid = ring_tag_tid(entry->tag), number;
	uint8_t expected[6100];

	memcpy(&number, entry->payload, sizeof(number));
	/* Not ck_assert(), which reports even success to the parent. */
	if (tid >= 2 * WRITERS || number >= RECORDS || seen[tid][number] ||
	    ring_tag_schema(entry->tag) != 1 || entry->time > span.to.ns ||
	    ring_tag_size(entry->tag) != make_payload(expected, tid, number) ||
	    memcmp(entry->payload, expected, ring_tag_size(entry->tag)) != 0)
		ck_abort_msg("record %u of writer %u is torn or repeated", number, tid);
	seen[tid][number] = true;
}

static __thread uint32_t own_index, handled;
static uint64_t aborts, handler_records, finished;

/* An interrupted section is moved to its abort label, which the signature precedes. */
static void on_signal(int signal, siginfo_t *info, void *context)
{
	const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
	const char *at = (const char *)machine->gregs[REG_RIP];
#else
	const char *at = (const char *)machine->pc;
#endif
	uint32_t before = 0;

	(void)signal, (void)info;
	if ((uintptr_t)at % 4096 >= sizeof(before))
		memcpy(&before, at - sizeof(before), sizeof(before));
	__atomic_fetch_add(&aborts, before == RSEQ_SIG, __ATOMIC_RELAXED);
	if (handled < RECORDS) {
		append(WRITERS + own_index, handled++);
		__atomic_fetch_add(&handler_records, 1, __ATOMIC_RELAXED);
	}
}

static void move_to_any_cpu(const cpu_set_t *allowed, uint64_t *seed)
{
	cpu_set_t one;
	int cpu;

	do
		cpu = (int)(next_random(seed) % set.shape.cpus);
	while (!CPU_ISSET(cpu, allowed));
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void *write_records(void *index)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
	const struct itimerspec often = { { 0, 100000 }, { 0, 100000 } };
	uint64_t seed = own_index = (uintptr_t)index;
	cpu_set_t allowed;
	timer_t timer;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	event._sigev_un._tid = gettid();
	timer_create(CLOCK_MONOTONIC, &event, &timer);
	timer_settime(timer, 0, &often, NULL);
	for (uint32_t number = 0; number < RECORDS; number++) {
		if (number % 1000 == 0)
			move_to_any_cpu(&allowed, &seed);
		errno = EDOM;
		append(own_index, number);
		if (errno != EDOM)
			abort();
	}
	timer_delete(timer);
	__atomic_fetch_add(&finished, 1, __ATOMIC_RELEASE);
	return NULL;
}

/* More writers than CPUs, each interrupted by a handler that writes too, and moved about. */
static void storm(bool rseq, uint64_t wait_ns)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	uint32_t cpus = ring_possible_cpus();
	pthread_t threads[WRITERS];

	open_rings(cpus, cpus * (1ull << 20), rseq, wait_ns);
	sigaction(SIGUSR1, &action, NULL);
	for (uintptr_t i = 0; i < WRITERS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, write_records, (void *)i), 0);
	while (rt_atomic_load(&finished, ACQUIRE) < WRITERS) {
		rt_bell_arm(writer.bell);
		drain(false, check_record);
		rt_bell_sleep(writer.bell, RT_MS);
	}
	for (int i = 0; i < WRITERS; i++)
		pthread_join(threads[i], NULL);
	drain(true, check_record);
	ck_assert_uint_eq(read_count + lost_count, WRITERS * RECORDS + handler_records);
	ck_assert_uint_gt(read_count, 1000);
	ck_assert_uint_gt(handler_records, 0);
}

TEST(rseq_counts_exactly_through_aborts_and_migrations)
{
	storm(true, 0);
}

TEST(rseq_loses_nothing_when_it_may_wait)
{
	storm(true, 60 * RT_SECOND);
	ck_assert_uint_eq(lost_count, 0);
	ck_assert_uint_gt(aborts, 0);
}

TEST(atomic_counts_exactly_through_signals_and_migrations)
{
	storm(false, 0);
}

static uint8_t *guarded;

/* Every try at the section faults; only a writer that gave up on it finds the page readable. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	if (rt_atomic_load(&set.controls[set.shape.cpus].head, RELAXED))
		mprotect(guarded, 4096, PROT_READ);
	aborts++;
}

TEST(a_section_that_never_ends_takes_the_spare_ring)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	struct iovec piece;

	open_rings(ring_possible_cpus(), 0, true, 0);
	guarded = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	piece = (struct iovec){ guarded, make_payload(guarded, 1, 1) };
	mprotect(guarded, 4096, PROT_NONE);
	sigaction(SIGSEGV, &action, NULL);
	ring_append(&writer, &gate,
		    &(struct ring_message){ ring_counter(), 1, piece.iov_len, &piece, 1 });
	drain(true, check_record);
	ck_assert_uint_gt(aborts, 2);
	ck_assert_uint_eq(read_count, 1);
	ck_assert_uint_eq(lost_count, 0);
}

TEST(a_wait_that_ran_out_is_not_repeated)
{
	/* If each of these drops waited, the test would outlive its time limit. */
	open_rings(1, 64 << 10, false, 100 * RT_MS);
	for (uint32_t number = 1; number < RECORDS; number += 2)
		append(0, number);
	drain(true, check_record);
	ck_assert_uint_gt(lost_count, RECORDS / 4);
	ck_assert_uint_eq(read_count + lost_count, RECORDS / 2);
}

TEST(only_a_dozing_ring_has_its_reader_woken_for_one_record)
{
	open_rings(1, 0, false, 0);
	for (uint32_t number = 1; number < 4; number++) {
		rt_bell_arm(writer.bell);
		append(0, number);
		ck_assert_uint_eq(*writer.bell, number == 1);
		drain(false, check_record);
		ck_assert(!ring_read_is_idle(&readers[0]));
		for (int pass = 0; pass < 20; pass++)
			drain(false, check_record);
		ck_assert(ring_read_is_idle(&readers[0]));
	}
	ck_assert_uint_eq(read_count, 3);
}

TEST(a_closed_gate_lets_nothing_in)
{
	for (int rseq = 0; rseq < 2; rseq++) {
		open_rings(ring_possible_cpus(), 0, rseq, 0);
		gate = 0;
		append(0, 1);
		append(0, 2);
		ck_assert(ring_writer_close(&writer));
		drain(true, check_record);
		ck_assert_uint_eq(read_count + lost_count, 0);
		free(readers);
	}
	readers = NULL;
}

TEST(a_dead_atomic_writer_hides_nothing_after_it)
{
	struct ring ring;
	uint64_t slow;

	open_rings(1, 0, false, 0);
	ring = ring_set_ring(&set, 0);
	append(0, 1);
	ring.control->head += 64; /* one died before it stored its tag */
	append(0, 2);
	slow = ring.control->head;
	append(0, 3);
	ring_record_at(&ring, slow)->tag |= RING_TAG_PENDING; /* one is slow */
	append(0, 5);
	drain(false, check_record);
	ck_assert_uint_eq(read_count, 3);
	ck_assert(!seen[0][3]);

	ring_record_at(&ring, slow)->tag &= ~RING_TAG_PENDING;
	drain(false, check_record);
	ck_assert(seen[0][3]);
	ck_assert_uint_eq(lost_count, 0);
	drain(true, check_record);
	ck_assert_uint_eq(read_count, 4);
	ck_assert_uint_eq(lost_count, 1);
}

TEST(a_stamp_from_the_future_holds_a_ring_up_for_one_pass)
{
	struct ring ring;

	open_rings(1, 0, false, 0);
	ring = ring_set_ring(&set, 0);
	append(0, 1);
	append(0, 2);
	ring_record_at(&ring, 0)->stamp = UINT64_MAX;
	drain(false, check_record);
	ck_assert_uint_eq(read_count, 0);
	drain(false, check_record);
	ck_assert_uint_eq(read_count, 2);
}

static size_t read_first_nanoseconds(void)
{
	struct ring_entry entry;
	size_t count = 0;

	ring_span_advance(&span);
	ck_assert(ring_span_shorten(&span, span.from.ns));
	for (uint32_t i = 0; i <= set.shape.cpus; i++) {
		for (ring_read_begin(&readers[i], false);
		     ring_read_next(&readers[i], &span, &entry);)
			count++;
		ring_read_end(&readers[i]);
	}
	return count;
}

/* Taken early, it would come before its thread's earlier records on other CPUs. */
TEST(a_record_that_one_pass_saw_waits_for_the_pass_that_covers_it)
{
	open_rings(1, 0, false, 0);
	usleep(100);
	append(1, 0);
	ck_assert_uint_eq(read_first_nanoseconds(), 0);
	ck_assert_uint_eq(read_first_nanoseconds(), 0);
	drain(false, check_record);
	ck_assert_uint_eq(read_count, 1);
}

TEST(a_stamp_from_the_future_does_not_hold_up_short_passes_either)
{
	open_rings(1, 0, false, 0);
	ring_append(&writer, &gate, &(struct ring_message){ RING_STAMP_NS - 1, 1, 0, NULL, 0 });
	usleep(100);
	ck_assert_uint_eq(read_first_nanoseconds(), 0);
	ck_assert_uint_eq(read_first_nanoseconds(), 1);
}

TEST(losses_are_still_counted_after_their_count_was_overwritten)
{
	static const uint64_t counts[] = { 1000, 0, 5 };

	open_rings(1, 0, false, 0);
	for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++) {
		set.controls->lost = counts[i];
		drain(false, check_record);
	}
	ck_assert_uint_eq(lost_count, 1000 + 1 + 5);
}

static void check_bounds(const struct ring_entry *entry)
{
	const uint8_t *end = entry->payload + ring_tag_size(entry->tag) + RING_OVERRUN;

	if (entry->payload < set.data || end > (uint8_t *)set.header + set.size)
		ck_abort_msg("a record lies outside the rings");
	if ((uintptr_t)entry->payload % 8)
		ck_abort_msg("a record is misaligned, which faults on aarch64");
}

TEST(the_reader_stays_in_bounds_whatever_is_scribbled)
{
	uint64_t seed = 1;

	open_rings(2, 48 << 10, false, 0);
	for (int round = 0; round < 20000; round++) {
		struct ring ring = ring_set_ring(&set, next_random(&seed) % 3);
		uint64_t random = next_random(&seed),
			 tail = readers[ring.control - set.controls].tail;

		set.header->atomic = random & 1;
		ring.control->head = random & 2 ? ring_advance(&ring, tail, random >> 53) : random;
		for (int i = 0; i < 20; i++)
			((uint64_t *)ring.data)[next_random(&seed) % (ring.wrap / 8)] =
				next_random(&seed) & (i % 2 ? ~0ull : ~0xff000000ull);
		drain(round % 100 == 0, check_bounds);
	}
	ck_assert_uint_gt(read_count, 0);
	ck_assert_uint_gt(lost_count, 0);
}

TEST(resident_memory_follows_the_cpus_in_use)
{
	size_t page = getpagesize(), resident = 0;
	unsigned char *pages;
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	open_rings(128, 0, true, 0);
	ck_assert_uint_le(set.size - RING_SCHEMA_SPACE, (512 << 20) + (64 << 10));
	for (uint32_t number = 0; number < RECORDS; number++) {
		append(0, number);
		if (number % 1000 == 0)
			drain(false, check_record);
	}
	pages = calloc(set.size / page + 1, 1);
	ck_assert_int_eq(mincore(set.header, set.size, pages), 0);
	for (size_t i = 0; i < set.size / page; i++)
		resident += (pages[i] & 1) * page;
	free(pages);
	ck_assert_uint_gt(resident, 3 << 20);
	ck_assert_uint_lt(resident, 5 << 20);
}

TEST(a_counter_stamp_lands_between_the_clock_readings_around_it)
{
	ring_span_advance(&span);
	for (int round = 0; round < 50; round++) {
		uint64_t before = rt_now(), stamp, after, ns;

		usleep(100);
		stamp = ring_counter();
		usleep(100);
		after = rt_now();
		usleep(round * 20);
		ring_span_advance(&span);
		ns = ring_span_ns(&span, stamp);
		ck_assert(before < ns && ns < after);
		ck_assert_uint_eq(ring_span_ns(&span, after | RING_STAMP_NS), after);
		ck_assert_uint_eq(ring_span_ns(&span, span.from.counter - 1), span.from.ns);
	}
}

TEST(a_dropped_record_is_loss_unless_it_is_no_event)
{
	open_rings(ring_possible_cpus(), 0, true, 0);
	ring_append(&writer, &gate, &(struct ring_message){ .tid = 1, .size = SIZE_MAX });
	ring_append(&writer, &gate,
		    &(struct ring_message){ .tid = 1 | RING_TID_NO_EVENT, .size = SIZE_MAX });
	drain(true, check_record);
	ck_assert_uint_eq(lost_count, 1);
}

TEST(a_child_that_exits_leaves_a_stream_where_it_was)
{
	FILE *stream = rt_open_stream(AT_FDCWD, "/proc/self/limits");
	char line[256];
	int headings = 0;

	for (int n = 0; fgets(line, sizeof(line), stream); n++) {
		if (!n && !fork())
			exit(0);
		wait(NULL);
		headings += !strncmp(line, "Max cpu time", 12);
	}
	ck_assert_int_eq(headings, 1);
	ck_assert_int_eq(fclose(stream), 0);
}
