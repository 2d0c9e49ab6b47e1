// SPDX-License-Identifier: MIT
#include "user/tools/collector/live.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "nettrace/write/cut.h"
#include "user/base/files.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/segment.h"

#define SUPERSEDED_S 2 /* of silence, once the sender has gone on to a later segment elsewhere */
#define LOOK_AHEAD 8   /* segments that it may have lost in between */

struct stream {
	struct rt_collector *collector;
	int socket;
	const char *peer;
	const char *ending; /* why the connection is over, or NULL */
	bool stopping;
	int last_bytes; /* that had arrived when the collector began to stop */

	struct rt_name name;
	size_t size;
	uint8_t data[64 << 10];
};

/* A sender cannot close a connection over a broken link, but its next segment shows that. */
static bool is_superseded(const struct stream *stream)
{
	struct rt_name later = stream->name;

	while (*later.folders[RT_HOST] && later.number++ < stream->name.number + LOOK_AHEAD)
		if (rt_store_has(&stream->collector->store, &later))
			return true;
	return false;
}

static bool await_data(struct stream *stream)
{
	const struct rt_collector *collector = stream->collector;
	struct pollfd fds[] = { { stream->socket, POLLIN, 0 }, { collector->stop, POLLIN, 0 } };

	for (uint64_t left = collector->options.idle_seconds; left;) {
		uint64_t seconds = MIN(left, SUPERSEDED_S);

		if (poll(fds, 2, seconds * 1000) > 0) {
			stream->stopping = fds[1].revents;
			return !stream->stopping ||
			       !ioctl(stream->socket, FIONREAD, &stream->last_bytes);
		}
		left = is_superseded(stream) ? 0 : left - seconds;
	}
	return false;
}

static bool end(struct stream *stream, const char *why)
{
	stream->ending = why;
	return false;
}

static bool receive(struct stream *stream)
{
	ssize_t size;

	if (!stream->stopping && !await_data(stream))
		return end(stream, "its sender fell silent");
	if (stream->stopping && stream->last_bytes <= 0)
		return end(stream, "the collector was stopped");
	size = read(stream->socket, stream->data + stream->size,
		    sizeof(stream->data) - stream->size);
	if (size <= 0)
		return end(stream, "the connection to the collector ended");
	stream->size += size;
	stream->last_bytes -= stream->stopping ? size : 0;
	stream->collector->received_bytes += size;
	return true;
}

static const char *find_key(const struct nt_read_header *header, const char *key, const char *spare)
{
	const char *value = nt_header_key(header, key);

	return value && *value ? value : spare;
}

/* A trace without a stream's name gets one from its header, which is the same if it comes again. */
static void name_segment(struct stream *stream, const struct nt_read_header *header, size_t size)
{
	char made[64] = "";
	struct tm utc;
	const char *names[RT_LEVELS] = { find_key(header, "ringtrace.Host", stream->peer),
					 find_key(header, "ringtrace.Program", "unknown"),
					 find_key(header, "ringtrace.Stream", made) };

	if (gmtime_r(&header->start_utc.tv_sec, &utc))
		strftime(made, sizeof(made), "%Y%m%dT%H%M%SZ-", &utc);
	sprintf(made + strlen(made), "%016" PRIx64, rt_hash(stream->data, size, 0));
	for (int level = 0; level < RT_LEVELS; level++)
		rt_name_escape(stream->name.folders[level], names[level], strlen(names[level]));
	stream->name.number = MAX(0, strtoll(find_key(header, "ringtrace.Segment", "1"), NULL, 10));
}

/* Readers could not tell a stream's lost start from one that has been deleted since. */
static void mark_lost_start(struct stream *stream, size_t size)
{
	static const char pair[] = NT_KEY_EARLIER "\6" NT_EARLIER_UNSURE;
	uint8_t *found = memmem(stream->data, size, pair, strlen(pair));
	struct rt_name earlier = stream->name;

	if (!found || earlier.number > 1 + LOOK_AHEAD)
		return;
	while (earlier.number-- > 1)
		if (rt_store_has(&stream->collector->store, &earlier))
			return;
	memcpy(found + sizeof(NT_KEY_EARLIER), NT_EARLIER_ABSENT, sizeof(NT_EARLIER_ABSENT) - 1);
}

/* RT_UNFINISHED if the connection ends first. */
static int take_header(struct stream *stream)
{
	struct nt_reader *reader;
	size_t size;
	int result;

	while ((size = nt_header_size(stream->data, stream->size)) > stream->size) {
		if (size > sizeof(stream->data))
			return RT_NOT_A_TRACE;
		if (!receive(stream))
			return RT_UNFINISHED;
	}
	result = rt_segment_header(stream->data, size, &reader);
	if (!result && nt_reader_header(reader)->version != NT_FORMAT_VERSION)
		result = RT_NOT_A_TRACE;
	if (!result) {
		name_segment(stream, nt_reader_header(reader), size);
		mark_lost_start(stream, size);
	}
	nt_reader_close(reader);
	return result;
}

/* Copies a segment to @fd, or nowhere if that is negative. */
static int copy_segment(struct stream *stream, int fd, struct nt_cut *cut)
{
	struct rt_collector *collector = stream->collector;
	int result;

	do {
		size_t size = nt_cut_follow(cut, stream->data, stream->size);

		collector->store.live_bytes += fd < 0 ? 0 : size;
		if (cut->offset > collector->options.max_unpacked)
			return RT_UNPACKS_TOO_LARGE;
		result = fd < 0 ? 0 : rt_write_all(fd, stream->data, size);
		stream->size -= size;
		memmove(stream->data, stream->data + size, stream->size);
	} while (!result && !cut->ended && receive(stream));
	return cut->damaged ? RT_DAMAGED : result;
}

int rt_live_end(struct rt_collector *collector, const struct rt_name *name, int fd,
		const char *cause)
{
	int result = rt_store_end_live(&collector->store, name, fd, cause);

	close(fd);
	collector->whole_live += result == RT_SOUND;
	collector->cut_live += result == RT_UNFINISHED;
	if (result >= 0)
		return 0;
	rt_ingest_note(result, rt_name_file(name, RT_PLAIN));
	return result;
}

static void take_segment(struct stream *stream)
{
	struct rt_collector *collector = stream->collector;
	struct nt_cut cut = { 0 };
	int fd, result = rt_store_begin_live(&collector->store, &stream->name, &fd);

	if (result == RT_STREAM_REPEATS)
		rt_ingest_note(result, rt_name_file(&stream->name, RT_PLAIN));
	if (result >= 0)
		result = copy_segment(stream, fd, &cut);
	if (result) {
		rt_ingest_note(result, rt_name_file(&stream->name, RT_PLAIN));
		end(stream, result < 0 ? "the collector could not write it"
				       : "the collector refused the rest");
	}
	if (fd < 0)
		return;
	collector->store.live_bytes -= cut.offset;
	rt_live_end(collector, &stream->name, fd, stream->ending ?: "");
}

void rt_live_serve(struct rt_collector *collector, int socket, const char *peer)
{
	struct stream stream = { .collector = collector, .socket = socket, .peer = peer };
	int result = 0;

	collector->streams++;
	while (!stream.ending && !(result = take_header(&stream)))
		take_segment(&stream);
	if (result && stream.size)
		rt_ingest_note(result, peer);
	collector->streams--;
}
