// SPDX-License-Identifier: MIT
/* Every response leaves through here, so all have the headers that keep a page to itself. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/tools/collector/http.h"

static const char *const headers[][2] = {
	{ "Cache-Control", "no-store" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
	  "img-src data:; form-action 'self'; frame-ancestors 'self'; base-uri 'none'" },
};

const char *rt_request_header(const struct rt_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

/* Takes over @response, which may be NULL. */
static enum MHD_Result reply(const struct rt_request *request, unsigned status, const char *type,
			     struct MHD_Response *response)
{
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", type);
	for (size_t i = 0; i < sizeof(headers) / sizeof(*headers); i++)
		MHD_add_response_header(response, headers[i][0], headers[i][1]);
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate",
					"Basic realm=\"ringtrace\", charset=\"UTF-8\"");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD, PUT");
	result = MHD_queue_response(request->connection, status, response);
	MHD_destroy_response(response);
	return result;
}

enum MHD_Result rt_reply_line(const struct rt_request *request, unsigned status, const char *line)
{
	char text[strlen(line) + 2];

	return reply(request, status, RT_TEXT,
		     MHD_create_response_from_buffer(sprintf(text, "%s\n", line), text,
						     MHD_RESPMEM_MUST_COPY));
}

enum MHD_Result rt_reply_file(const struct rt_request *request, const char *type, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct MHD_Response *response =
		copy < 0 ? NULL : MHD_create_response_from_fd64(lseek(fd, 0, SEEK_END), copy);

	if (!response && copy >= 0)
		close(copy);
	return reply(request, MHD_HTTP_OK, type, response);
}

enum MHD_Result rt_reply_printed(const struct rt_request *request, const char *type,
				 void (*print)(FILE *out, struct rt_collector *collector))
{
	struct MHD_Response *page = NULL;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return MHD_NO;
	print(out, request->collector);
	if (!fclose(out))
		page = MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
	free(text);
	return reply(request, MHD_HTTP_OK, type, page);
}
