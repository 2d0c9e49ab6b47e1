// SPDX-License-Identifier: MIT
/* A body goes to disk as it comes and is checked from there, so a slow sender holds no memory. */
#include <stdlib.h>

#include "user/base/files.h"
#include "user/collector/http.h"
#include "user/collector/segment.h"
#include "user/collector/verdict.h"

/* Closing on a sender that is still sending resets the connection, and it misses our answer. */
#define MAX_DISCARDED (64 << 20)

struct rt_upload {
	struct rt_name name;
	struct rt_part part;
	uint64_t size, discarded;
	int result;
};

static enum MHD_Result answer(const struct rt_request *request, struct rt_upload *upload)
{
	const struct rt_ruling *ruling = rt_rule(upload->result, request->url);

	rt_part_close(&request->collector->store, &upload->part);
	return rt_reply_line(request, ruling->status, ruling->text);
}

static int prepare(const struct rt_request *request, struct rt_upload *upload, uint64_t length)
{
	if (!rt_name_from_url(&upload->name, request->url))
		return RT_BAD_NAME;
	if (length > request->collector->options.max_upload)
		return RT_TOO_LARGE;
	return rt_part_open(&request->collector->store, &upload->part);
}

enum MHD_Result rt_upload_begin(const struct rt_request *request, struct rt_upload **begun)
{
	uint64_t length = strtoull(rt_request_header(request, "Content-Length") ?: "", NULL, 10);
	struct rt_upload *upload = calloc(1, sizeof(*upload));

	if (!upload)
		return MHD_NO;
	*begun = upload;
	upload->part.fd = -1;
	upload->result = rt_access(request) ?: prepare(request, upload, length);
	if (upload->result && (length > MAX_DISCARDED || rt_request_header(request, "Expect")))
		return answer(request, upload);
	return MHD_YES;
}

static enum MHD_Result finish(const struct rt_request *request, struct rt_upload *upload)
{
	struct rt_collector *collector = request->collector;

	if (!upload->result)
		upload->result =
			rt_segment_check(upload->part.fd, collector->options.max_unpacked)
				?: rt_store_put(&collector->store, &upload->name, &upload->part);
	return answer(request, upload);
}

enum MHD_Result rt_upload_take(const struct rt_request *request, struct rt_upload *upload,
			       const char *data, size_t size)
{
	struct rt_collector *collector = request->collector;

	if (!size)
		return finish(request, upload);
	collector->received_bytes += size;
	upload->size += size;
	if (!upload->result)
		upload->result = upload->size > collector->options.max_upload
					 ? RT_TOO_LARGE
					 : rt_write_all(upload->part.fd, data, size);
	if (!upload->result)
		return MHD_YES;
	rt_part_close(&collector->store, &upload->part);
	upload->discarded += size;
	if (upload->discarded <= MAX_DISCARDED)
		return MHD_YES;
	rt_rule(upload->result, request->url);
	return MHD_NO;
}

void rt_upload_free(struct rt_store *store, struct rt_upload *upload)
{
	if (upload)
		rt_part_close(store, &upload->part);
	free(upload);
}
