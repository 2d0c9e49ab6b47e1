// SPDX-License-Identifier: MIT
/* The events that a dead program left in its ring file. */
#include <errno.h>
#include <inttypes.h>

#include "user/tools/cli/recover/recover.h"

/* How long after its last commit a program can have gone on writing. */
#define MAX_SILENCE (86400 * RT_SECOND)

int cli_orphan_rings_check(const struct rt_orphan_rings *orphan, int err, const char *path)
{
	if (orphan->live)
		return cli_fail(
			"%s is in use: process %u still runs; recover once it has ended, or leave out --ring-dir",
			path, orphan->journal.pid);
	if (err == -EPROTONOSUPPORT)
		return cli_fail(
			"%s is another version's ring file; use the ringtrace that wrote it", path);
	if (err == -EBADMSG || err == -ENODATA || err == -ENOEXEC)
		return cli_fail("%s: a ring file that is %s", path,
				err == -ENODATA ? "cut short" : "damaged or cut short");
	return err ? cli_fail("%s: %s", path, strerror(-err)) : CLI_OK;
}

struct search {
	const struct cli_survey *survey;
	char *found;
	int doubt; /* why the file @doubted could not be read */
	char doubted[PATH_MAX];
};

/* A forked child may die between its trace's header and its first commit. */
static bool belongs(const struct rt_orphan_rings *orphan, int err, const struct cli_survey *survey)
{
	const struct rt_journal *journal = &orphan->journal;

	if (err || orphan->commit->mark.segment)
		return *survey->stream && !strcmp(journal->stream, survey->stream);
	return survey->segment == 1 && survey->pid == journal->pid &&
	       survey->start - journal->start < RT_SECOND;
}

static void consider(void *context, const char *path)
{
	struct search *search = context;
	struct rt_orphan_rings orphan;
	int err = rt_orphan_rings_open(&orphan, path);

	if (belongs(&orphan, err, search->survey)) {
		if (!*search->found)
			snprintf(search->found, PATH_MAX, "%s", path);
	} else if (err && err != -ENOENT && !orphan.live) {
		search->doubt = err;
		snprintf(search->doubted, PATH_MAX, "%s", path);
	} else if (!err && !orphan.live && !orphan.commit->mark.segment &&
		   rt_orphan_rings_pending(&orphan)) {
		cli_note("process %u died before it had a trace; `ringtrace recover %s` makes one",
			 orphan.journal.pid, path);
	}
	rt_orphan_rings_close(&orphan);
}

int cli_orphan_rings_find(struct rt_orphan_rings *orphan, char path[PATH_MAX], const char *folder,
			  const struct cli_survey *survey)
{
	struct search search = { .survey = survey, .found = path };
	int err;

	*path = '\0';
	err = rt_ring_folder_walk(folder, consider, &search);
	if (err)
		return cli_fail("%s: %s; give the folder that RINGTRACE_RING_DIR named", folder,
				strerror(-err));
	if (*path)
		return cli_orphan_rings_check(orphan, rt_orphan_rings_open(orphan, path), path);
	if (search.doubt && !survey->status.marked &&
	    cli_orphan_rings_check(orphan, search.doubt, search.doubted))
		return cli_fail(
			"no other ring file is this trace's; leave out --ring-dir to mend it alone");
	if (!survey->status.marked)
		cli_warn("%s has no ring file of this trace, so its last events are missing",
			 folder);
	return CLI_OK;
}

/* The line through the commit's two readings of the clocks, carried on into the future. */
static struct ring_span span_after(const struct rt_commit *commit)
{
	const uint64_t widest = (1ull << RING_SLOPE_BITS) - 1;
	struct ring_instant now = commit->now;
	uint64_t ticks = now.counter - commit->earlier.counter;
	uint64_t slope =
		ticks ? ((__uint128_t)(now.ns - commit->earlier.ns) << RING_SLOPE_BITS) / ticks : 0;

	return (struct ring_span){
		.from = now,
		.to.ns = now.ns + MAX_SILENCE,
		.lines = { { now.counter, widest, now.ns, slope },
			   { now.ns | RING_STAMP_NS, widest, now.ns, 1ull << RING_SLOPE_BITS } },
	};
}

static void drain(const struct rt_orphan_rings *orphan, struct nt_writer *writer)
{
	struct rt_ring_source *source =
		cli_allocated(rt_ring_source_new(&orphan->rings, (pid_t)orphan->journal.pid));
	struct rt_profile_source nobody = { .cannot_name = true };
	struct rt_pass pass = { writer, &nobody, .span = span_after(orphan->commit) };

	rt_ring_source_resume(source, orphan->commit->rings);
	source->ended = true;
	rt_ring_source_drain(source, &pass);
	rt_ring_source_free(source);
	rt_profile_source_ops.close(&nobody.source);
}

struct appendix {
	FILE *out; /* NULL while the writer makes a header that is not wanted */
	struct nt_totals *totals;
};

static void put_blocks(void *context, const void *data, size_t size, const struct nt_totals *totals)
{
	struct appendix *appendix = context;

	*appendix->totals = *totals;
	if (appendix->out)
		fwrite(data, 1, size, appendix->out);
}

int cli_orphan_rings_write(FILE *out, const struct rt_orphan_rings *orphan,
			   struct cli_survey *survey, struct nt_totals *totals)
{
	const struct rt_journal *journal = &orphan->journal;
	struct appendix appendix = { survey->version ? NULL : out, totals };
	char pid[16];
	const struct nt_key keys[] = { { "ProcessId", pid },
				       { "ringtrace.Version", RINGTRACE_VERSION },
				       { "ringtrace.Program", journal->program } };
	struct nt_header header = {
		.start = survey->version ? survey->last_tick : journal->start,
		.start_utc = { journal->start_utc / (int64_t)RT_SECOND,
			       journal->start_utc % (int64_t)RT_SECOND },
		.keys = keys,
		.key_count = sizeof(keys) / sizeof(*keys),
	};
	struct nt_writer *writer;

	snprintf(pid, sizeof(pid), "%u", journal->pid);
	if (nt_writer_open(&writer, &header, put_blocks, &appendix))
		return cli_fail("out of memory");
	nt_writer_skip_schemas(writer, RT_RESUMED_SCHEMA_BASE);
	appendix.out = out;
	if (survey->version)
		nt_writer_forget(writer, survey->last_tick);
	survey->version = NT_FORMAT_VERSION;
	rt_map_each(thread, &survey->thread_names)
		nt_writer_name_thread(writer, journal->pid, thread->tid, thread->name);
	drain(orphan, writer);
	survey->last_tick = nt_writer_boundary(writer, 0);
	nt_writer_free(writer);
	return CLI_OK;
}
