// SPDX-License-Identifier: MIT
/* A body goes to disk as it comes and is checked from there, so a slow sender holds no memory. */
#include <stdlib.h>

#include "user/base/files.h"
#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/segment.h"

/* Closing on a sender that is still sending resets the connection, and it misses our answer. */
#define MAX_DISCARDED (64 << 20)

struct rt_intake {
	struct rt_name name;
	struct rt_part part;
	uint64_t size, discarded;
	int result;
};

static enum MHD_Result answer(const struct rt_request *request, struct rt_intake *intake)
{
	const struct rt_http_reply *reply = rt_ingest_note(intake->result, request->url);

	rt_part_close(&request->collector->store, &intake->part);
	return rt_reply_line(request, reply->status, reply->text);
}

static int prepare(const struct rt_request *request, struct rt_intake *intake, uint64_t length)
{
	if (!rt_name_from_url(&intake->name, request->url))
		return RT_BAD_NAME;
	if (length > request->collector->options.max_upload)
		return RT_TOO_LARGE;
	return rt_part_open(&request->collector->store, &intake->part);
}

enum MHD_Result rt_intake_begin(const struct rt_request *request, struct rt_intake **begun)
{
	uint64_t length = strtoull(rt_request_header(request, "Content-Length") ?: "", NULL, 10);
	struct rt_intake *intake = calloc(1, sizeof(*intake));

	if (!intake)
		return MHD_NO;
	*begun = intake;
	intake->part.fd = -1;
	intake->result = rt_access(request) ?: prepare(request, intake, length);
	if (intake->result && (length > MAX_DISCARDED || rt_request_header(request, "Expect")))
		return answer(request, intake);
	return MHD_YES;
}

static enum MHD_Result finish(const struct rt_request *request, struct rt_intake *intake)
{
	struct rt_collector *collector = request->collector;

	if (!intake->result)
		intake->result =
			rt_segment_check(intake->part.fd, collector->options.max_unpacked)
				?: rt_store_put(&collector->store, &intake->name, &intake->part);
	return answer(request, intake);
}

enum MHD_Result rt_intake_take(const struct rt_request *request, struct rt_intake *intake,
			       const char *data, size_t size)
{
	struct rt_collector *collector = request->collector;

	if (!size)
		return finish(request, intake);
	collector->received_bytes += size;
	intake->size += size;
	if (!intake->result)
		intake->result = intake->size > collector->options.max_upload
					 ? RT_TOO_LARGE
					 : rt_write_all(intake->part.fd, data, size);
	if (!intake->result)
		return MHD_YES;
	rt_part_close(&collector->store, &intake->part);
	intake->discarded += size;
	if (intake->discarded <= MAX_DISCARDED)
		return MHD_YES;
	rt_ingest_note(intake->result, request->url);
	return MHD_NO;
}

void rt_intake_free(struct rt_store *store, struct rt_intake *intake)
{
	if (intake)
		rt_part_close(store, &intake->part);
	free(intake);
}
