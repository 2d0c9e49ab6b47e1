/* SPDX-License-Identifier: MIT */
/*
 * The reader's symbolizer: the names of processes and frames, as of the last naming event learned.
 * Each kind of naming event has a provider (name_provider.h).
 */
#pragma once

#include <limits.h>

#include "nettrace/read/read.h"
#include "user/base/frame.h"
#include "user/base/map.h"
#include "user/base/symbols.h"
#include "user/trace/reader/source.h"

#define RT_NAMES_MAX_BYTES ((size_t)1 << 30)

struct rt_named_process {
	uint32_t name;	 /* a text's index + 1, or 0 */
	bool introduced; /* by a row that gives its name */
	uint64_t version;
	struct rt_symbols mappings, methods, lines;
};

struct rt_named_mapping {
	uint64_t start, file_offset;
	uint64_t pid;
	uint64_t metadata; /* its id, or 0 */
	uint64_t table;	   /* the key of its line table, or 0 */
	int path;
	bool generated;
	struct rt_symbols functions; /* a name is a text's index, below its parameters' + 1 */
};

struct rt_named_file {
	int build_id; /* a text's index */
	uint64_t bias;
};

/* A function or a source file. */
struct rt_line_entry {
	int text, parameters;
	uint32_t line;
	struct rt_file_stamp stamp;
};

struct rt_line_location {
	int function, file; /* indexes of entries, or negative */
	uint32_t line;
};

struct rt_line_frame {
	uint32_t first, count; /* of its locations */
};

struct rt_line_tables {
	rt_map(struct rt_line_entry) entries; /* by table and id */
	rt_map(struct rt_line_frame) frames;  /* by table and offset */
	rt_vector(struct rt_line_location) locations;
};

/* A zeroed one is empty. The texts that it gives hold until it learns more. */
struct rt_names {
	struct rt_dict texts;
	rt_map(struct rt_named_process) processes; /* by pid */
	rt_vector(struct rt_named_mapping) mappings;
	rt_map(uint32_t) mapping_ids;	    /* to the index of the latest mapping with that id */
	rt_map(uint32_t) assemblies;	    /* by pid and .NET's module id, to a text's index + 1 */
	rt_map(struct rt_named_file) files; /* by the id of their metadata */
	struct rt_line_tables lines;
	struct rt_source *source; /* until it has been searched for late names; or NULL */
	bool may_spool; /* the caller's to set, if a pipe may be read to its end for that */
	struct rt_buffer scratch;
	size_t cost; /* in bytes, apart from the texts */
	uint64_t changes;
};

void rt_names_free(struct rt_names *names);

/* Takes an event whose schema is @naming; passes over a malformed one. -E2BIG past the limit. */
int rt_names_learn(struct rt_names *names, const struct nt_read_event *event);
/*
 * .NET names most methods at the end of its trace. If @header is of such a trace, this learns them
 * by a pass of its own; a pipe is then first read to its end. Our lines come late too, and get such
 * a pass once the trace says that it has some. Call it before the first event.
 */
int rt_names_look_ahead(struct rt_names *names, struct rt_source *source,
			const struct nt_read_header *header);

/* NULL if it has no name. */
const char *rt_names_process(const struct rt_names *names, uint64_t pid);
/* Differs whenever one of the process's names may. */
uint64_t rt_names_version(const struct rt_names *names, uint64_t pid);
void rt_names_frame(const struct rt_names *names, uint64_t pid, uint64_t address,
		    struct rt_frame *frame);
