// SPDX-License-Identifier: MIT
/* Prometheus' text format. No label comes from a sender, so the series stay few. */
#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>

#include "user/tools/collector/http.h"
#include "user/tools/collector/ingest_result.h"

#define PREFIX "ringtrace_collector_"

static void describe(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

static void print(FILE *out, const char *name, uint64_t value, const char *help)
{
	describe(out, name, help);
	fprintf(out, PREFIX "%s %" PRIu64 "\n", name, value);
}

void rt_print_metrics(FILE *out, struct rt_collector *collector)
{
	struct rt_holding all = rt_store_total(&collector->store);
	struct statvfs disk;

	print(out, "uploads_total", rt_ingest_counts[RT_SOUND], "Uploads stored.");
	print(out, "repeated_uploads_total", rt_ingest_counts[RT_STORED_BEFORE],
	      "Uploads of a segment that was stored before.");
	print(out, "live_segments_total", collector->whole_live, "Live segments stored whole.");
	print(out, "cut_segments_total", collector->cut_live, "Live segments stored up to a cut.");
	print(out, "received_bytes_total", collector->received_bytes,
	      "Bytes of uploads and live streams.");
	describe(out, "refused_total", "Segments, requests and connections refused.");
	for (int outcome = RT_FIRST_REFUSAL; outcome < RT_INGEST_RESULTS; outcome++)
		fprintf(out, PREFIX "refused_total{reason=\"%s\"} %" PRIu64 "\n",
			rt_http_replies[outcome].reason, rt_ingest_counts[outcome]);
	print(out, "deleted_segments_total", collector->deleted_segments,
	      "Segments deleted by retention.");
	print(out, "deleted_bytes_total", collector->deleted_bytes, "Their size.");
	print(out, "connections", rt_connections(collector), "Open connections of all kinds.");
	print(out, "live_streams", collector->streams, "The live streams among them.");
	print(out, "store_segments", all.segments, "Finished segments in the store.");
	print(out, "store_bytes", all.bytes, "Their size on disk, and that of the live ones.");
	if (!fstatvfs(collector->store.root, &disk))
		print(out, "disk_free_bytes", disk.f_bavail * disk.f_frsize,
		      "Room on the store's file system.");
}
