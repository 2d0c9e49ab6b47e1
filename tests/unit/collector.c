// SPDX-License-Identifier: MIT
/* The collector without its sockets: names, checks of segments, the store, streams, retention. */
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zstd.h>

#include "nettrace/write/definitions.h"
#include "nettrace/write/writer.h"
#include "tests/unit/suite.h"
#include "user/base/files.h"
#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/live.h"
#include "user/tools/collector/retention.h"
#include "user/tools/collector/segment.h"

#define SUITE "collector"
#define LIMIT (1 << 20)
#define CHECKERS 16

struct trace {
	uint8_t bytes[1024];
	size_t size, header_size;
};

static struct rt_collector collector = { .options = { .max_unpacked = LIMIT, .idle_seconds = 60 } };
static char folder[PATH_MAX];

/* Segment @number of the stream h/p/s. Traces that differ in @lost differ in their bytes. */
static struct trace trace_of(const char *number, uint64_t lost)
{
	const struct nt_key keys[] = { { "ringtrace.Host", "h" },
				       { "ringtrace.Program", "p" },
				       { "ringtrace.Stream", "s" },
				       { "ringtrace.Segment", number } };
	struct rt_buffer header = { 0 };
	struct trace trace;

	nt_put_header(&header, &(struct nt_header){ .start = 1, .keys = keys, .key_count = 4 });
	memcpy(trace.bytes, header.data, header.size);
	trace.header_size = header.size;
	trace.size = header.size + nt_cut_trailer(trace.bytes + header.size, 2, lost, "a test");
	rt_buffer_free(&header);
	return trace;
}

static struct trace packed(struct trace plain)
{
	struct trace trace = { .size = 0 };

	trace.size = ZSTD_compress(trace.bytes, sizeof(trace.bytes), plain.bytes, plain.size, 3);
	return trace;
}

static int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("segment", 0);

	ck_assert_int_eq(rt_write_all(fd, bytes, size), 0);
	return fd;
}

static int check(const void *bytes, size_t size, uint64_t limit)
{
	int fd = file_of(bytes, size), result = rt_segment_check(fd, limit);

	close(fd);
	return result;
}

static void open_store(void)
{
	snprintf(folder, sizeof(folder), "%s/collector-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	ck_assert(mkdtemp(folder));
	ck_assert_int_eq(rt_store_open(&collector.store, folder), 0);
	collector.stop = eventfd(0, 0);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
	(void)file, (void)kind, (void)place;
	return remove(path);
}

static void close_store(void)
{
	rt_store_close(&collector.store);
	ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static bool exists(const char *path)
{
	return !faccessat(collector.store.root, path, F_OK, 0);
}

static off_t size_of(const char *path)
{
	struct stat file;

	ck_assert_int_eq(fstatat(collector.store.root, path, &file, 0), 0);
	return file.st_size;
}

static int put(const char *url, struct trace trace)
{
	struct rt_name name;
	struct rt_part part;
	int result;

	ck_assert(rt_name_from_url(&name, url));
	ck_assert_int_eq(rt_part_open(&collector.store, &part), 0);
	ck_assert_int_eq(rt_write_all(part.fd, trace.bytes, trace.size), 0);
	result = rt_store_put(&collector.store, &name, &part);
	rt_part_close(&collector.store, &part);
	return result;
}

static void assert_stored(const char *path, struct trace trace)
{
	int fd = openat(collector.store.root, path, O_RDONLY);
	struct trace file, plain;

	ck_assert_int_ge(fd, 0);
	file.size = read(fd, file.bytes, sizeof(file.bytes));
	plain.size = ZSTD_decompress(plain.bytes, sizeof(plain.bytes), file.bytes, file.size);
	ck_assert_uint_eq(plain.size, trace.size);
	ck_assert_mem_eq(plain.bytes, trace.bytes, trace.size);
	close(fd);
}

TEST(no_name_leaves_its_folder)
{
	struct rt_name name;

	ck_assert(rt_name_from_url(&name, "/prefix/%2e%2E/a%2Fb/-rf%20%00/7.nettrace"));
	ck_assert_str_eq(rt_name_file(&name, RT_PACKED),
			 "%2E./a%2Fb/%2Drf%20%00/00000007.nettrace.zst");
	ck_assert(!rt_name_from_url(&name, "/a/b/1.nettrace"));
	ck_assert(!rt_name_from_url(&name, "/a//c/1.nettrace"));
	ck_assert(!rt_name_from_url(&name, "/a/b/c/1.txt"));
	ck_assert(!rt_name_from_url(&name, "/a/b/c/12345678901234567890.nettrace"));
}

TEST(long_names_are_shortened_and_stay_apart)
{
	char text[300], one[NAME_MAX + 1], other[NAME_MAX + 1];

	memset(text, 'x', sizeof(text));
	rt_name_escape(one, text, sizeof(text));
	text[sizeof(text) - 1] = 'y';
	rt_name_escape(other, text, sizeof(text));
	ck_assert_uint_eq(strlen(one), NAME_MAX);
	ck_assert_str_ne(one, other);
}

TEST(only_a_whole_trace_passes_the_check)
{
	struct trace plain = trace_of("1", 5), small = packed(plain);

	ck_assert_int_eq(check(plain.bytes, plain.size, plain.size), RT_SOUND);
	ck_assert_int_eq(check(small.bytes, small.size, plain.size), RT_SOUND);
	ck_assert_int_eq(check(small.bytes, small.size, plain.size - 1), RT_UNPACKS_TOO_LARGE);
	ck_assert_int_eq(check(plain.bytes + 1, plain.size - 1, LIMIT), RT_NOT_A_TRACE);
	for (size_t size = plain.header_size; size < plain.size; size++)
		ck_assert_int_eq(check(plain.bytes, size, LIMIT), RT_UNFINISHED);
	for (size_t size = sizeof(uint32_t); size < small.size; size++)
		ck_assert_int_eq(check(small.bytes, size, LIMIT), RT_UNFINISHED);
	plain.bytes[plain.size] = 0;
	ck_assert_int_eq(check(plain.bytes, plain.size + 1, LIMIT), RT_DAMAGED);
}

static void *check_often(void *context)
{
	const struct trace *trace = context;
	int fd = file_of(trace->bytes, trace->size);
	intptr_t failures = 0;

	for (int i = 0; i < 200; i++)
		failures += rt_segment_check(fd, LIMIT) != RT_SOUND;
	close(fd);
	return (void *)failures;
}

TEST(more_checks_than_passes_take_turns)
{
	struct trace traces[CHECKERS];
	pthread_t threads[CHECKERS];
	void *failures;

	for (int i = 0; i < CHECKERS; i++) {
		traces[i] = packed(trace_of(i % 2 ? "1" : "1000000", i));
		ck_assert_int_eq(pthread_create(&threads[i], NULL, check_often, &traces[i]), 0);
	}
	for (int i = 0; i < CHECKERS; i++) {
		pthread_join(threads[i], &failures);
		ck_assert_ptr_null(failures);
	}
}

TEST(a_trace_that_is_cut_anywhere_is_mended)
{
	struct trace trace = trace_of("1", 5);

	for (size_t size = 0; size <= trace.size; size++) {
		int fd = file_of(trace.bytes, size), result = rt_segment_mend(fd, "cut");

		if (size < trace.header_size) {
			ck_assert_int_eq(result, RT_NOT_A_TRACE);
		} else {
			ck_assert_int_eq(result, size < trace.size ? RT_UNFINISHED : RT_SOUND);
			ck_assert_int_eq(rt_segment_check(fd, LIMIT), RT_SOUND);
		}
		close(fd);
	}
}

TEST(a_name_keeps_its_first_trace)
{
	const char *path = "h/p/s/00000001.nettrace.zst";
	struct trace first = trace_of("1", 5);

	open_store();
	ck_assert_int_eq(put("/h/p/s/1.nettrace", first), RT_SOUND);
	ck_assert_int_eq(put("/h/p/s/1.nettrace", packed(first)), RT_STORED_BEFORE);
	ck_assert_int_eq(put("/h/p/s/1.nettrace", trace_of("1", 6)), RT_DIFFERENT);
	assert_stored(path, first);
	ck_assert_int_eq(rt_store_total(&collector.store).segments, 1);
	ck_assert_int_eq(rt_store_total(&collector.store).bytes, size_of(path));
	ck_assert_int_eq(unlinkat(collector.store.root, ".incoming", AT_REMOVEDIR), 0);
	close_store();
}

TEST(deleting_takes_only_the_folders_that_it_empties)
{
	open_store();
	put("/h/p/s/1.nettrace", trace_of("1", 0));
	put("/h/q/s/1.nettrace", trace_of("1", 0));
	ck_assert_int_eq(rt_store_delete(&collector.store, "h/p/s/00000001.nettrace.zst"), 0);
	ck_assert(!exists("h/p") && exists("h/q/s"));
	ck_assert_int_eq(rt_store_delete(&collector.store, "h/q/s/00000001.nettrace.zst"), 0);
	ck_assert(!exists("h") && !access(folder, F_OK));
	close_store();
}

TEST(a_stream_is_stored_by_segment_without_its_repeats)
{
	struct trace sent[] = { trace_of("1", 5), trace_of("1", 6), trace_of("2", 7),
				trace_of("3", 8) };
	uint64_t repeats = rt_ingest_counts[RT_STREAM_REPEATS];
	int ends[2];

	open_store();
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(rt_write_all(ends[1], sent[i].bytes, sent[i].size - (i == 3)), 0);
	close(ends[1]);
	rt_live_serve(&collector, ends[0], "peer");
	assert_stored("h/p/s/00000001.nettrace.zst", sent[0]);
	assert_stored("h/p/s/00000002.nettrace.zst", sent[2]);
	ck_assert(exists("h/p/s/00000003.nettrace.zst") && !exists("h/p/s/00000003.nettrace"));
	ck_assert_uint_eq(collector.whole_live, 2);
	ck_assert_uint_eq(collector.cut_live, 1);
	ck_assert_uint_eq(rt_ingest_counts[RT_STREAM_REPEATS], repeats + 1);
	ck_assert_int_eq(collector.store.live_bytes, 0);
	close_store();
}

TEST(retention_deletes_by_arrival_until_the_rest_fits)
{
	static const char *const oldest_first[] = { "b/p/s/00000002.nettrace.zst",
						    "a/p/s/00000009.nettrace.zst",
						    "b/p/s/00000001.nettrace.zst",
						    "a/q/s/00000001.nettrace.zst" };
	pthread_t thread;
	char url[64];

	open_store();
	for (int i = 0; i < 4; i++) {
		struct timespec times[] = { { 1000 + i, 0 }, { 1000 + i, 0 } };

		snprintf(url, sizeof(url), "/%s", oldest_first[i]);
		put(url, trace_of("1", 0));
		ck_assert_int_eq(utimensat(collector.store.root, oldest_first[i], times, 0), 0);
	}
	collector.options.keep_bytes = 2 * size_of(oldest_first[0]);
	ck_assert_int_eq(rt_retention_start(&collector, &thread), 0);
	eventfd_write(collector.stop, 1); /* it looks at this after a round of deleting */
	pthread_join(thread, NULL);
	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(exists(oldest_first[i]), i >= 2);
	ck_assert_uint_eq(collector.deleted_bytes, collector.options.keep_bytes);
	ck_assert_int_eq(rt_store_total(&collector.store).segments, 2);
	close_store();
}

TEST(the_front_page_sums_hosts_and_shows_names_as_text)
{
	char *page;
	size_t size;
	FILE *out = open_memstream(&page, &size);

	open_store();
	put("/web10/%3Cb%3E/s/1.nettrace", trace_of("1", 0));
	put("/web9/%3Cb%3E/s/1.nettrace", trace_of("1", 0));
	put("/web9/%3Cb%3E/t/1.nettrace", trace_of("1", 0));
	rt_print_index(out, &collector);
	fclose(out);
	ck_assert_ptr_null(strstr(page, "<b>"));
	ck_assert_ptr_nonnull(strstr(page, "program=%3Cb%3E\">&#60;b&#62;</a><td>3<td>"));
	ck_assert_ptr_nonnull(strstr(page, ">web9</a><td>2<td>"));
	ck_assert_ptr_nonnull(strstr(strstr(page, ">web9<"), ">web10</a><td>1<td>"));
	free(page);
	close_store();
}
