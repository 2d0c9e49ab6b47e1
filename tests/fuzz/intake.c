// SPDX-License-Identifier: MIT
/*
 * The collector's intake, with a store in TMPDIR. An input's last byte says what the rest is: a
 * live stream, an upload's body, or an upload's path and Host.
 */
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#include "tests/fuzz/read_back.h"
#include "tests/fuzz/written.h"
#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/live.h"
#include "user/tools/collector/segment.h"

#define MAX_UPLOAD (32 << 10)
#define MAX_UNPACKED (512 << 10)
#define MAX_PACKETS 16

enum {
	LIVE,
	UPLOAD,
	PACKED_UPLOAD,
	NAME,
	KINDS
};

static struct rt_collector collector = {
	.options = { .max_upload = MAX_UPLOAD, .max_unpacked = MAX_UNPACKED, .idle_seconds = 60 },
	.stop = -1,
};
static const char *host;
static unsigned answer;

/* These two take the place of libmicrohttpd's connection. */
const char *rt_request_header(const struct rt_request *request, const char *name)
{
	return request && !strcmp(name, "Host") ? host : NULL;
}

enum MHD_Result rt_reply_line(const struct rt_request *request, unsigned status, const char *line)
{
	require(request && *line && !answer);
	answer = status;
	return MHD_YES;
}

/* Nothing here outlives a crash. */
int __wrap_fsync(int fd)
{
	require(fd >= 0);
	return 0;
}

/* Returns the status, which is never that of a fault of ours. */
static unsigned upload(const char *url, struct fuzz_input body, size_t chunk)
{
	struct rt_request request = { &collector, NULL, url };
	struct rt_intake *upload = NULL;

	answer = 0;
	require(rt_intake_begin(&request, &upload) == MHD_YES);
	while (!answer) {
		struct fuzz_input piece = fuzz_take(&body, chunk);

		require(rt_intake_take(&request, upload, (char *)piece.data, piece.size) ==
			MHD_YES);
	}
	rt_intake_free(&collector.store, upload);
	require(answer < MHD_HTTP_INTERNAL_SERVER_ERROR);
	return answer;
}

static void stream(struct fuzz_input bytes, size_t chunk)
{
	int ends[2];

	require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	for (int i = 1; bytes.size; i++) {
		struct fuzz_input packet = fuzz_take(&bytes, i < MAX_PACKETS ? chunk : SIZE_MAX);

		require(write(ends[1], packet.data, packet.size) == (ssize_t)packet.size);
	}
	close(ends[1]);
	rt_live_serve(&collector, ends[0], "peer");
	close(ends[0]);
}

/* What the store held. */
struct stock {
	int64_t segments;
	uint64_t events;
	struct fuzz_reading last;
};

static struct fuzz_reading read_stored(const char *path)
{
	static uint8_t packed[MAX_UNPACKED], plain[MAX_UNPACKED];
	int fd = openat(collector.store.root, path, O_RDONLY);
	size_t size =
		ZSTD_decompress(plain, sizeof(plain), packed, read(fd, packed, sizeof(packed)));

	require(!ZSTD_isError(size) && rt_segment_check(fd, MAX_UNPACKED) == RT_SOUND);
	close(fd);
	return fuzz_read((struct fuzz_input){ plain, size }, SIZE_MAX, NULL);
}

static void check_folder(const char *folder)
{
	require(*folder && !strchr(".-", *folder));
	for (; *folder; folder++)
		require(*folder > ' ' && *folder <= '~' && !strchr("/\\\"'<>&", *folder));
}

static void take_out(void *context, const struct rt_name *name, bool live, const struct stat *file)
{
	struct stock *stock = context;

	require(!live && file->st_size);
	for (int level = 0; level < RT_LEVELS; level++)
		check_folder(name->folders[level]);
	stock->last = read_stored(rt_name_file(name, RT_PACKED));
	require(stock->last.status.ending != NT_REFUSED);
	stock->segments++;
	stock->events += stock->last.events;
	require(!rt_store_delete(&collector.store, rt_name_file(name, RT_PACKED)));
}

/* Whatever was written is a segment that a walk finds, so nothing is left afterwards. */
static struct stock close_store(void)
{
	struct rt_store *store = &collector.store;
	struct stock stock = { 0 };

	rt_store_walk(store, "", "", take_out, &stock);
	require(stock.segments == store->catalog.all.segments && !store->live_bytes);
	require(!unlinkat(store->root, ".incoming", AT_REMOVEDIR) && !rmdir(store->path));
	rt_store_close(store);
	return stock;
}

/* The events of a stream's sound blocks can be read from the store. */
static void try_stream(struct fuzz_input bytes, size_t chunk)
{
	struct fuzz_reading sent = fuzz_read(bytes, SIZE_MAX, NULL);
	struct stock stock;

	stream(bytes, chunk);
	stock = close_store();
	bytes.size = sent.status.whole;
	if (sent.version == NT_FORMAT_VERSION)
		require(stock.events >= fuzz_read(bytes, SIZE_MAX, NULL).events);
}

static void try_upload(const char *url, struct fuzz_input trace, size_t chunk, bool pack)
{
	static uint8_t packed[2 * MAX_UPLOAD];
	struct fuzz_reading sent = fuzz_read(trace, SIZE_MAX, NULL);
	struct fuzz_input body = trace;
	struct stock stock;
	unsigned status;

	if (pack)
		body = (struct fuzz_input){ packed, ZSTD_compress(packed, sizeof(packed),
								  trace.data, trace.size, 1) };
	status = upload(url, body, 16 * chunk);
	if (status == MHD_HTTP_CREATED)
		require(upload(url, trace, SIZE_MAX) == MHD_HTTP_OK);
	else if (sent.status.ending == NT_COMPLETE && sent.status.marked)
		require(status == MHD_HTTP_BAD_REQUEST || status == MHD_HTTP_FORBIDDEN ||
			body.size > MAX_UPLOAD);
	stock = close_store();
	require(stock.segments == (status == MHD_HTTP_CREATED));
	require(!stock.segments || !sent.version || stock.last.digest == sent.digest);
}

static void try_name(struct fuzz_input lines)
{
	char *url = fuzz_text(lines), *rest = url;
	struct rt_buffer trace = { 0 };

	strsep(&rest, "\n");
	host = rest;
	fuzz_write_trace(&trace, "1");
	try_upload(url, (struct fuzz_input){ trace.data, trace.size }, MAX_UPLOAD, false);
	host = NULL;
	rt_buffer_free(&trace);
	free(url);
}

void fuzz_one(struct fuzz_input input)
{
	struct fuzz_input bytes = fuzz_take(&input, MIN(input.size - 1, MAX_UPLOAD));
	unsigned choice = fuzz_uint(&input, 1), kind = choice % KINDS, chunk = 7 + choice;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/store-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	require(mkdtemp(path) && !rt_store_open(&collector.store, path));
	if (kind == LIVE)
		try_stream(bytes, chunk);
	else if (kind == NAME)
		try_name(bytes);
	else
		try_upload("/a/b/c/1.nettrace", bytes, chunk, kind == PACKED_UPLOAD);
}

static void seed_as(struct rt_buffer *seed, int kind)
{
	rt_put_uint(seed, kind, 1);
	fuzz_seed(seed);
}

void fuzz_make_seeds(void)
{
	struct rt_buffer seed = { 0 }, trace = { 0 };
	char text[1024];

	for (int kind = LIVE; kind < NAME; kind++) {
		fuzz_write_trace(&seed, "1");
		if (kind == LIVE)
			fuzz_write_trace(&seed, "2");
		seed_as(&seed, kind);
	}
	fuzz_write_trace(&trace, "1");
	rt_put(&seed, text, ZSTD_compress(text, sizeof(text), trace.data, trace.size, 1));
	seed_as(&seed, UPLOAD);
	rt_buffer_free(&trace);
	rt_put(&seed, text, sprintf(text, "/x/%%2e%%2E/a%%2Fb/%0250d/7.nettrace.zst\n[::1]:80", 0));
	seed_as(&seed, NAME);
}
