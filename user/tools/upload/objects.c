// SPDX-License-Identifier: MIT
/* Segments as objects in a collector or in S3. A name is one segment's, so a retry is safe. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "user/base/log.h"
#include "user/tools/upload/protocol.h"
#include "user/tools/upload/url.h"

static int open_collector(struct rt_destination *to)
{
	to->http.type = "application/zstd";
	return rt_url_check(to->base, "the output")
		       ?: rt_http_header(&to->http, "Authorization: Bearer ", to->options->token);
}

/* A stub goes plain: by another name, it cannot replace a segment whose answer was lost. */
static enum rt_send_result put_segment(struct rt_destination *to, struct rt_spooled *segment)
{
	bool stub = rt_spooled_is_stub(segment->path),
	     as_is = stub || rt_spooled_is_packed(segment->path);
	char name[48];
	const char *names[] = { segment->host, segment->program, segment->stream, name, NULL };
	struct rt_buffer packed = { 0 };
	int err = as_is ? 0 : rt_spooled_pack(segment, &packed);
	bool stored = false;

	snprintf(name, sizeof(name), "%08lu.nettrace%s", segment->number, stub ? "" : ".zst");
	if (err)
		rt_http_fail(&to->http, "cannot read the spool", err);
	else
		stored = rt_http_send(&to->http, "PUT", rt_url_join(to->base, names),
				      as_is ? segment->bytes : packed.data,
				      as_is ? segment->size : packed.size);
	rt_buffer_free(&packed);
	return stored ? RT_SENT : rt_send_result_of(&to->http);
}

static enum rt_send_result send_to_collector(struct rt_destination *to, struct rt_spooled *segment)
{
	enum rt_send_result outcome = put_segment(to, segment);

	if (to->http.status == 401 && to->options->token)
		rt_http_advise(&to->http, " (ours came from %s)", to->options->token_source);
	return outcome;
}

const struct rt_protocol rt_collector_protocol = {
	.open = open_collector,
	.send = send_to_collector,
	.takes_stubs = true,
	.remedy = "check the address, and RINGTRACE_TOKEN or --token-file",
};

/* Another store has its buckets in the path. So has Amazon, if a dot would spoil the host name. */
static char *s3_base(const char *place, const char *region)
{
	const char *endpoint =
		rt_variable("AWS_ENDPOINT_URL_S3") ?: rt_variable("AWS_ENDPOINT_URL");
	const char *country = strncmp(region, "cn-", 3) != 0 ? "" : ".cn";
	char *rest = strdupa(place), host[512];
	const char *bucket = strndupa(place, strcspn(place, "/"));
	const char *folders[strlen(place) + 2], **last = folders;
	bool in_path = endpoint || strchr(bucket, '.');

	while ((*last = strsep(&rest, "/")))
		last += **last != '\0';
	snprintf(host, sizeof(host), "https://%s%ss3.%s.amazonaws.com%s", in_path ? "" : bucket,
		 in_path ? "" : ".", region, country);
	return rt_url_join(endpoint ?: host, folders + !in_path);
}

static int open_s3(struct rt_destination *to)
{
	const char *region = rt_variable("AWS_REGION") ?: rt_variable("AWS_DEFAULT_REGION");
	const char *key = rt_variable("AWS_ACCESS_KEY_ID");
	const char *secret = rt_variable("AWS_SECRET_ACCESS_KEY");
	char *place = to->base, signer[128];

	region = region ?: "us-east-1";
	if (!key || !secret)
		return rt_fail(-EINVAL, "s3:// needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
	if (strlen(place) <= strlen("s3://") || place[strlen("s3://")] == '/')
		return rt_fail(-EINVAL, "s3:// needs a bucket, as in s3://BUCKET/PREFIX");
	to->base = s3_base(place + strlen("s3://"), region);
	free(place);
	if (rt_url_check(to->base, "the S3 endpoint"))
		return -EINVAL;
	snprintf(signer, sizeof(signer), "aws:amz:%s:s3", region);
	curl_easy_setopt(to->http.curl, CURLOPT_AWS_SIGV4, signer);
	curl_easy_setopt(to->http.curl, CURLOPT_USERNAME, key);
	curl_easy_setopt(to->http.curl, CURLOPT_PASSWORD, secret);
	/* zstd's own checksum guards the body. */
	to->http.type = "application/zstd";
	return rt_http_header(&to->http, "x-amz-content-sha256: ", "UNSIGNED-PAYLOAD")
		       ?: rt_http_header(&to->http, "x-amz-security-token: ",
					 rt_variable("AWS_SESSION_TOKEN"));
}

/* S3 says 400 for a stalled body, an expired token or a wrong region: no fault of the segment. */
static enum rt_send_result send_to_s3(struct rt_destination *to, struct rt_spooled *segment)
{
	enum rt_send_result outcome = put_segment(to, segment);
	struct curl_header *region;

	if (outcome == RT_REFUSED && rt_http_says(&to->http, "<Code>RequestTimeout</Code>"))
		return RT_RETRY;
	if (to->http.status / 100 == 3 &&
	    !curl_easy_header(to->http.curl, "x-amz-bucket-region", 0, CURLH_HEADER, -1, &region))
		rt_http_advise(&to->http, " (the bucket needs AWS_REGION=%.64s)", region->value);
	return outcome == RT_REFUSED ? RT_DENIED : outcome;
}

const struct rt_protocol rt_s3_protocol = {
	.open = open_s3,
	.send = send_to_s3,
	.takes_stubs = true,
	.remedy = "check the bucket and the AWS_* variables",
	.ca_variable = "AWS_CA_BUNDLE",
};
