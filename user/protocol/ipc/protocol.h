/* SPDX-License-Identifier: MIT */
/* The numbers of .NET's diagnostic protocol. A connection carries one command and its reply. */
#pragma once

#include <stdint.h>

#define RT_IPC_MAGIC "DOTNET_IPC_V1"
#define RT_IPC_ADVERTISE_MAGIC "ADVR_V1"
#define RT_IPC_MAX_SIZE UINT16_MAX

struct rt_ipc_header {
	char magic[sizeof(RT_IPC_MAGIC)];
	uint16_t size; /* with the header */
	uint8_t set, id;
	uint16_t reserved;
};

/* The set is the high byte. */
enum rt_ipc_command {
	RT_IPC_STOP_TRACING = 0x0201,
	RT_IPC_COLLECT_TRACING = 0x0202,
	RT_IPC_COLLECT_TRACING2 = 0x0203,
	RT_IPC_COLLECT_TRACING3 = 0x0204,
	RT_IPC_COLLECT_TRACING4 = 0x0205,
	RT_IPC_COLLECT_TRACING5 = 0x0206,
	RT_IPC_COLLECT_TRACING6 = 0x0207,

	RT_IPC_PROCESS_INFO = 0x0400,
	RT_IPC_RESUME_RUNTIME = 0x0401,
	RT_IPC_PROCESS_INFO2 = 0x0404,
	RT_IPC_PROCESS_INFO3 = 0x0408,

	/* Our own set, which a .NET runtime answers with RT_IPC_UNKNOWN_COMMAND. */
	RT_IPC_IDENTIFY = 0x5201,    /* gives our version as a string, and a u8: 1 if full */
	RT_IPC_LIST_EVENTS = 0x5202, /* takes a u32 offset, and gives packed schemas from there */
	RT_IPC_ATTACH = 0x5203,	     /* comes with the descriptors of a recorder's grant */
	RT_IPC_DETACH = 0x5204,	     /* leave the recorders that are ending, without delay */
	RT_IPC_CAPTURE = 0x5205, /* takes a provider's name; gives how many were asked, as a u32 */
	/*
	 * Takes a u8: 1 to have it sent, 0 saved. Gives a u32 errno, a u64 size and the saved
	 * file's path, in bytes. One that is sent follows.
	 */
	RT_IPC_SNAPSHOT = 0x5206,

	RT_IPC_OK = 0xff00,
	RT_IPC_ERROR = 0xffff, /* has one of the codes below, as a u32 */
};

#define RT_IPC_BAD_ENCODING 0x80131384u
#define RT_IPC_UNKNOWN_COMMAND 0x80131385u
#define RT_IPC_UNKNOWN_MAGIC 0x80131386u
#define RT_IPC_NOT_SUPPORTED 0x80131515u
#define RT_IPC_FAIL 0x80004005u
#define RT_IPC_ACCESS_DENIED 0x80070005u
#define RT_IPC_TOO_MANY_SESSIONS 0x80070045u
#define RT_IPC_INVALID_ARGUMENT 0x80070057u

#define RT_IPC_FORMAT_NETTRACE 1
