// SPDX-License-Identifier: MIT
/* Overflow rings that are small enough to lap, in a file whose size shows what is resident. */
#define SUITE "overflow"

#include "ring/overflow.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ring/append.h"
#include "ring/drain.h"
#include "tests/unit/memory_trace.h"

#define RING_SIZE (16 << 10)
#define OVERFLOW_SIZE (512 << 10)
#define WRITERS 8
#define RECORDS 30000

static int fd;
static struct ring_set set;
static struct ring_writer writer;
static struct ring_reader *readers;
static struct ring_span span;
static uint16_t gate = 1;
static uint64_t read_count, overflowed, lost_count, finished;
static bool seen[WRITERS][RECORDS];

static void open_rings(uint32_t cpus, bool rseq)
{
	struct ring_shape shape = { cpus, RING_SIZE, RING_SIZE, OVERFLOW_SIZE };

	fd = rt_memory_file(0);
	ck_assert_int_eq(ring_set_create(&set, &shape, fd), 0);
	ck_assert(!rseq || !ring_rseq_prepare());
	readers = calloc(ring_count(&shape), sizeof(*readers));
	for (uint32_t i = 0; i < ring_count(&shape); i++)
		ring_reader_init(&readers[i], &set, i);
	ring_writer_open(&writer, &set, &set.header->bell, 0, rseq);
	ring_span_advance(&span);
}

static size_t size_of(uint32_t number)
{
	return 8 + number * 2654435761u % (number % 16 ? 200 : 7000);
}

static void append(uint32_t tid, uint32_t number)
{
	uint8_t payload[8000];
	struct iovec piece = { memset(payload, (int)(number + tid), size_of(number)),
			       size_of(number) };

	memcpy(payload, &number, sizeof(number));
	ring_append(&writer, &gate,
		    &(struct ring_message){ ring_counter(), tid, piece.iov_len, &piece, 1 });
}

static void check(const struct ring_entry *entry)
{
	uint32_t tid = ring_tag_tid(entry->tag), size = ring_tag_size(entry->tag), number;

	memcpy(&number, entry->payload, sizeof(number));
	require(tid < WRITERS && number < RECORDS && size == size_of(number) && !seen[tid][number]);
	for (size_t i = sizeof(number); i < size; i++)
		require(entry->payload[i] == (uint8_t)(number + tid));
	seen[tid][number] = true;
}

static void drain(bool last)
{
	struct ring_entry entry;

	ring_span_advance(&span);
	for (uint32_t i = 0; i < ring_count(&set.shape); i++) {
		ring_read_begin(&readers[i], last);
		for (; ring_read_next(&readers[i], &span, &entry); read_count++) {
			check(&entry);
			overflowed += ring_is_overflow(&readers[i]);
		}
		lost_count += ring_read_end(&readers[i]);
	}
}

static size_t resident(void)
{
	struct stat file;

	ck_assert_int_eq(fstat(fd, &file), 0);
	return file.st_blocks * 512;
}

TEST(lap_after_lap_nothing_is_lost_and_the_pages_go_back)
{
	open_rings(1, false);
	for (uint32_t number = 0; number < RECORDS; number++) {
		append(0, number);
		if (number % 700 < 699)
			continue;
		ck_assert_uint_gt(resident(), 3 * RING_STEP);
		drain(true);
		ck_assert_uint_le(resident(), 2 * RING_STEP);
	}
	drain(true);
	ck_assert_uint_eq(read_count, RECORDS);
	ck_assert_uint_gt(readers[2].tail, 10 * RING_LAP);
	ring_read_abandon(&readers[2]);
	ck_assert_int_eq(*set.overflow_steps, 0);
}

TEST(writers_that_end_just_past_a_lap_leave_the_budget_as_it_was)
{
	struct iovec piece = { "1234567", 8 };
	struct ring_entry entry;

	open_rings(1, false);
	while (readers[2].tail < RING_LAP) {
		/* The ring stays full. */
		set.controls->limit = set.controls->tail = -RING_LAP;
		ring_append(&writer, &gate,
			    &(struct ring_message){ ring_counter(), 0, piece.iov_len, &piece, 1 });
		ring_span_advance(&span);
		ring_read_begin(&readers[2], true);
		require(ring_read_next(&readers[2], &span, &entry));
		ring_read_end(&readers[2]);
	}
	ring_read_abandon(&readers[2]);
	ck_assert_int_eq(*set.overflow_steps, 0);
}

TEST(a_budget_that_is_spent_drops_until_the_reader_returns_it)
{
	open_rings(1, false);
	writer.budget = 2;
	for (uint32_t number = 0; number < 2000; number++)
		append(0, number);
	ck_assert_uint_le(resident(), 3 * RING_STEP);
	drain(true);
	ck_assert_uint_gt(lost_count, 1000);
	ck_assert_uint_eq(read_count + lost_count, 2000);
	lost_count = 0;
	for (uint32_t number = 0; number < 150; number++)
		append(1, number);
	drain(true);
	ck_assert_uint_eq(lost_count, 0);
}

TEST(a_damaged_record_costs_none_of_the_budget)
{
	struct ring ring;
	uint64_t last = 0;

	open_rings(1, false);
	for (uint32_t number = 0; number < 800; number++) {
		last = readers[2].ring.control->head;
		append(0, number);
	}
	ring = ring_set_ring(&writer.set, 2);
	ring_record_at(&ring, last)->tag |= ring_tag(0, RING_MAX_PAYLOAD);
	drain(true);
	ck_assert(read_count == 799 && lost_count == 1);
	ck_assert_uint_le(resident(), 2 * RING_STEP);
	ring_read_abandon(&readers[2]);
	ck_assert_int_eq(*set.overflow_steps, 0);
}

static void *write_records(void *index)
{
	for (uint32_t number = 0; number < RECORDS; number++)
		append((uintptr_t)index, number);
	__atomic_fetch_add(&finished, 1, __ATOMIC_RELEASE);
	return NULL;
}

static void storm(bool rseq)
{
	pthread_t threads[WRITERS];

	open_rings(ring_possible_cpus(), rseq);
	for (uintptr_t i = 0; i < WRITERS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, write_records, (void *)i), 0);
	while (!rt_atomic_load(&writer.set.overflow, ACQUIRE))
		usleep(100);
	while (rt_atomic_load(&finished, ACQUIRE) < WRITERS)
		drain(false);
	for (int i = 0; i < WRITERS; i++)
		pthread_join(threads[i], NULL);
	drain(true);
	ck_assert_uint_eq(read_count + lost_count, WRITERS * RECORDS);
	ck_assert_uint_gt(overflowed, 0);
	for (uint32_t i = 0; i < ring_count(&set.shape); i++)
		ring_read_abandon(&readers[i]);
	ck_assert_int_eq(*set.overflow_steps, 0);
}

TEST(rseq_writers_and_a_reader_at_once_count_exactly)
{
	storm(true);
}

TEST(atomic_writers_and_a_reader_at_once_count_exactly)
{
	storm(false);
}
