/* SPDX-License-Identifier: MIT */
/*
 * Follows one runtime, on threads that may wait for it. A brief session's rundown lists the methods
 * that are there. A long one, begun before it, tells of those that come. Events have a third, so
 * that a flood of them costs no name.
 */
#pragma once

#include "nettrace/read/read.h"
#include "user/protocol/records/code_map.h"
#include "user/tools/cli/record/dotnet/dotnet.h"

struct cli_dotnet_event {
	const struct nt_read_schema *schema; /* lives as long as the follower */
	uint32_t tid, size;
	bool has_stack, has_activity, has_related;
	uint8_t activity[16], related[16];
	uint64_t data[]; /* any stack, as rt_event_stacks_take() has it, and then the payload */
};

/* It has a function or an event, which its taker frees. The rundown's have the time 0. */
struct cli_dotnet_item {
	uint64_t time, number;
	struct rt_code_change *code;
	struct cli_dotnet_event *event;
};

struct cli_follower_status {
	bool listed;	/* the rundown has come, or never will */
	bool connected; /* at some time */
	bool ended;
	uint64_t lost; /* so far */
};

struct cli_follower;

/* NULL if it cannot be started. */
struct cli_follower *cli_follower_start(struct cli_dotnet *dotnet, pid_t pid);
struct cli_follower_status cli_follower_status(struct cli_follower *follower);
/* Takes the earliest item, unless it is later than @time. */
bool cli_follower_take(struct cli_follower *follower, uint64_t time, struct cli_dotnet_item *item);
/* Waits for its end, which is soon once @dotnet is stopping. */
void cli_follower_wait(struct cli_follower *follower);
void cli_follower_free(struct cli_follower *follower);
