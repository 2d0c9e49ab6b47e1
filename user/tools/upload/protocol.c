// SPDX-License-Identifier: MIT
#include "user/tools/upload/protocol.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/tools/upload/url.h"

enum rt_send_result rt_send_result_of(const struct rt_http *http)
{
	long status = http->status;

	if (status == 400 || status == 413 || status == 415 || status == 422)
		return RT_REFUSED;
	if (!status)
		return http->untrusted || http->unwelcome ? RT_DENIED : RT_RETRY;
	return status == 408 || status == 409 || status == 429 || status >= 500 ? RT_RETRY
										: RT_DENIED;
}

enum rt_send_result rt_send_result_of_parts(struct rt_destination *to,
					    const struct rt_spooled *segment)
{
	const struct rt_segment_progress *progress = &to->recording->progress;
	const struct nt_read_status *fault = rt_trace_fault(&segment->trace);

	if (fault && fault->ending != NT_CUT) {
		snprintf(to->last->why, sizeof(to->last->why),
			 "its file cannot be read to the end: %s", fault->cause);
		return RT_REFUSED;
	}
	if (progress->refused)
		return RT_REFUSED;
	return progress->done[0] || progress->done[1] ? RT_SENT : RT_EMPTY;
}

/* The variables serve other programs too, so one that is not needed may be wrong. */
int rt_choose_authorities(struct rt_http *http, const char *url, const char *file,
			  const char *variable)
{
	if (!file && rt_url_is_https(url)) {
		file = variable ? rt_variable(variable) : NULL;
		file = file ?: rt_variable("CURL_CA_BUNDLE");
		file = file ?: rt_variable("SSL_CERT_FILE");
	}
	if (!file)
		return 0;
	if (eaccess(file, R_OK))
		return rt_fail(-ENOENT, "cannot read the certificates in %.500s: %s", file,
			       rt_strerror(-errno));
	curl_easy_setopt(http->curl, CURLOPT_CAINFO, file);
	curl_easy_setopt(http->curl, CURLOPT_CAPATH, NULL);
	return 0;
}
