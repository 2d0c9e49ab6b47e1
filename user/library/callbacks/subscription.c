// SPDX-License-Identifier: MIT
#include "user/library/callbacks/subscription.h"

#include <stdlib.h>
#include <string.h>

#include "user/base/log.h"
#include "user/base/strings.h"

struct rt_tie *rt_tie_new(const char *provider, const char *providers, unsigned slot,
			  uint64_t session)
{
	struct rt_interest interest;
	struct rt_tie *tie;
	const char *at;

	if (!rt_providers_interest(providers, provider, &interest))
		return NULL;
	tie = calloc(1, sizeof(*tie) + interest.argument_count * sizeof(*tie->arguments));
	if (!tie || interest.arguments.failed) {
		rt_log(RINGTRACE_ERROR, "%.200s will not hear of a session: out of memory",
		       provider);
		rt_buffer_free(&interest.arguments);
		free(tie);
		return NULL;
	}
	tie->slot = slot;
	tie->interest = interest;
	tie->request = (struct ringtrace_request){
		.size = sizeof(tie->request),
		.level = interest.level,
		.keywords = interest.keywords,
		.session = session,
		.provider = provider,
		.arguments = tie->arguments,
		.argument_count = interest.argument_count,
	};
	at = (const char *)interest.arguments.data;
	for (size_t i = 0; i < interest.argument_count; i++) {
		tie->arguments[i].key = rt_next_string(&at);
		tie->arguments[i].value = rt_next_string(&at);
	}
	return tie;
}

void rt_tie_free(struct rt_tie *tie)
{
	rt_buffer_free(&tie->interest.arguments);
	free(tie);
}

bool rt_tie_ask(struct rt_tie *tie, enum ringtrace_command command)
{
	if (!tie->closing)
		tie->pending |= 1u << command;
	return !tie->closing;
}

void rt_tie_close(struct rt_tie *tie)
{
	if (tie->interest.rundown)
		rt_tie_ask(tie, RINGTRACE_COMMAND_CAPTURE_STATE);
	rt_tie_ask(tie, RINGTRACE_COMMAND_DISABLE);
	tie->closing = true;
}

bool rt_tie_abandon(struct rt_tie *tie)
{
	bool enabled = !(tie->pending & 1u << RINGTRACE_COMMAND_ENABLE);

	tie->slot = RT_NO_SLOT;
	tie->pending &= 1u << RINGTRACE_COMMAND_DISABLE;
	return enabled;
}

struct ringtrace_request rt_tie_take(struct rt_tie *tie)
{
	tie->request.command = __builtin_ctz(tie->pending);
	tie->pending &= tie->pending - 1;
	return tie->request;
}

const char *ringtrace_request_argument(const struct ringtrace_request *request, const char *key)
{
	for (size_t i = request && key ? request->argument_count : 0; i--;)
		if (!strcasecmp(request->arguments[i].key, key))
			return request->arguments[i].value;
	return NULL;
}
