// SPDX-License-Identifier: MIT
/* `ringtrace recover`: a cut trace's whole blocks, then what its rings still hold, then an end. */
#include "user/tools/cli/recover/recover.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/session/outputs/path.h"
#include "user/tools/cli/output.h"

#define HEADER_ROOM (64 << 10)

static const char help[] =
	"Usage: ringtrace recover FILE [--ring-dir DIR] -o OUT\n"
	"\n"
	"Ends a trace that a crash cut, so that stock tools open it. FILE may be .NET's, or\n"
	"compressed; of several segments, give the last. A whole trace is copied as it is.\n"
	"FILE may also be a ring file, for the events that reached no trace.\n"
	"\n"
	"      --ring-dir DIR  add the events that were still in the program's rings; DIR is\n"
	"                      what RINGTRACE_RING_DIR named\n"
	"  -o, --output OUT    may be FILE itself; default standard output\n";

struct recovery {
	const char *path, *ring_dir, *output;
	struct rt_source *source;
	struct cli_survey all, kept;
	struct rt_orphan_rings orphan; /* used if it has a commit */
	char ring_path[PATH_MAX];
	struct nt_totals added;
	uint64_t lost; /* besides what the trace and the rings tell */
};

static int parse(struct recovery *recovery, int argc, char **argv)
{
	for (const char *option; (option = cli_next_option(argc, argv, help));)
		if (cli_is(option, "--ring-dir"))
			recovery->ring_dir = optarg;
		else
			recovery->output = strcmp(optarg, "-") ? optarg : NULL;
	if (argc - optind != 1)
		return cli_wrong_call("recover", "name one trace%s",
				      optind < argc ? ": only the last segment can be cut" : "");
	recovery->path = argv[optind];
	if (!recovery->output && isatty(STDOUT_FILENO))
		return cli_wrong_call("recover", "a trace is no text for a terminal; give -o OUT");
	if (!strcmp(recovery->path, "-") && isatty(STDIN_FILENO))
		return cli_fail("standard input is a terminal; pipe a trace in, or name a file");
	return CLI_OK;
}

static bool could_not_read(const struct nt_read_status *status)
{
	return status->error && status->error != -EBADMSG;
}

static int survey_trace(struct recovery *recovery)
{
	const struct nt_read_status *status = &recovery->all.status;
	struct rt_source *again;
	int err = strcmp(recovery->path, "-") ? rt_source_open(&recovery->source, recovery->path)
					      : rt_source_open_fd(&recovery->source, STDIN_FILENO);

	err = err ?: rt_source_reopen(recovery->source, &again);
	if (err)
		return cli_fail("%s: %s%s", recovery->path, strerror(-err),
				err == -EISDIR ? "; name the last segment in it" : "");
	cli_survey(&recovery->all, again, UINT64_MAX, NULL);
	rt_source_close(again);
	if (status->ending == NT_REFUSED || could_not_read(status))
		return cli_fail("%s: %s%s", recovery->path, status->cause,
				recovery->ring_dir && status->bytes < HEADER_ROOM
					? "; if it is a segment, give the one before"
					: "");
	return CLI_OK;
}

/* Whether NAME.NUMBER.nettrace is followed by a file that has a header of the same stream. */
static bool has_successor(const struct recovery *recovery)
{
	struct cli_survey next = { 0 };
	struct rt_source *source;
	char path[PATH_MAX];

	if (rt_path_step(recovery->path, 1, path) && !rt_source_open(&source, path)) {
		cli_survey(&next, source, HEADER_ROOM, NULL);
		rt_source_close(source);
	}
	return !strcmp(next.stream, recovery->all.stream);
}

/* A segment's file is made with its first event, so the commit may name one that has none. */
static int check_segment(struct recovery *recovery)
{
	struct rt_trace_mark *mark = &recovery->orphan.commit->mark;
	uint64_t ours = recovery->all.segment;
	bool last;

	mark->segment = mark->segment ?: 1;
	last = ours == mark->segment ||
	       (ours + 1 == mark->segment && !mark->bytes && !has_successor(recovery));
	if (ours > mark->segment)
		return cli_fail("%s is older than this segment; leave out --ring-dir",
				recovery->ring_path);
	if (!last)
		cli_warn("the rings' events belong to segment %" PRIu64 ", and this is %" PRIu64
			 "; recover that one to get them",
			 mark->segment, ours);
	if (!last || (recovery->all.status.ending == NT_COMPLETE &&
		      !rt_orphan_rings_pending(&recovery->orphan) &&
		      (ours == mark->segment || !mark->count)))
		rt_orphan_rings_close(&recovery->orphan);
	return CLI_OK;
}

static int open_inputs(struct recovery *recovery)
{
	int err = rt_orphan_rings_open(&recovery->orphan, recovery->path), status;

	if (recovery->orphan.rings.header || err == -EPROTONOSUPPORT || err == -EBADMSG) {
		snprintf(recovery->ring_path, PATH_MAX, "%s", recovery->path);
		return cli_orphan_rings_check(&recovery->orphan, err, recovery->path);
	}
	rt_orphan_rings_close(&recovery->orphan);
	status = survey_trace(recovery);
	/* Even without a trace, as the search names the ring files that never had one. */
	if (recovery->ring_dir)
		status |= cli_orphan_rings_find(&recovery->orphan, recovery->ring_path,
						recovery->ring_dir, &recovery->all);
	if (!status && recovery->orphan.commit && recovery->all.version != NT_FORMAT_VERSION)
		return cli_fail("%s is a converted trace; recover the original", recovery->path);
	return status ?: recovery->orphan.commit ? check_segment(recovery) : CLI_OK;
}

static bool is_whole(const struct recovery *recovery)
{
	return recovery->all.status.marked && !recovery->orphan.commit;
}

/* The rings have again whatever the trace got after their commit. */
static int copy_sound_part(struct recovery *recovery, FILE *out)
{
	const struct rt_commit *commit = recovery->orphan.commit;
	const struct cli_survey *all = &recovery->all, *kept = &recovery->kept;
	uint64_t size = is_whole(recovery) ? all->status.bytes : all->status.whole;
	uint64_t due = all->events + all->status.lost, present;

	if (commit && commit->mark.segment == all->segment) {
		size = MIN(size, commit->mark.bytes ?: all->header_size);
		due = commit->mark.count;
	} else if (commit) {
		due += commit->mark.count;
	}
	cli_survey(&recovery->kept, recovery->source, size, out);
	if (!is_whole(recovery) && kept->status.whole != size)
		return cli_fail("%s: %s", recovery->path,
				could_not_read(&kept->status) ? kept->status.cause
				: commit ? "it does not fit its ring file; recover the original"
					 : "it changed while it was read");
	present = kept->events + kept->status.lost;
	recovery->lost = due - MIN(due, present);
	return CLI_OK;
}

static int write_trace(struct recovery *recovery, FILE *out)
{
	int status = recovery->source ? copy_sound_part(recovery, out) : CLI_OK;
	bool rings = recovery->orphan.commit;

	if (!status && rings)
		status = cli_orphan_rings_write(out, &recovery->orphan, &recovery->kept,
						&recovery->added);
	if (!status && !is_whole(recovery))
		cli_put_ending(out, &recovery->kept, recovery->lost,
			       rings ? "its writer died; its rings were recovered"
				     : "its writer did not finish it");
	return status;
}

static void sum_up(const struct recovery *recovery)
{
	const struct nt_read_status *status = &recovery->all.status;
	uint64_t events = recovery->kept.events + recovery->added.events;
	uint64_t lost = recovery->kept.status.lost + recovery->added.lost + recovery->lost;

	if (status->ending == NT_DAMAGED)
		cli_warn("%s: damaged at offset %" PRIu64 ": %s; all after that is left out",
			 recovery->path, status->offset, status->cause);
	if (is_whole(recovery))
		cli_note("%s needs no mending; copied its %s events", recovery->path,
			 cli_count(events));
	else if (!recovery->orphan.commit)
		cli_note("recovered %s events; %s known to be lost", cli_count(events),
			 cli_count(lost));
	else
		cli_note(
			"recovered %s events, %s of them from the rings; %s lost. %s can be deleted",
			cli_count(events), cli_count(recovery->added.events), cli_count(lost),
			recovery->ring_path);
}

static int recover(struct recovery *recovery)
{
	const char *name = recovery->output ?: "standard output";
	int status = open_inputs(recovery), err;
	FILE *out;

	if (status)
		return status;
	if (cli_output_check(recovery->output, true))
		return CLI_FAILED;
	out = cli_output_open(recovery->output);
	if (!out)
		return cli_fail("cannot write %s: %s", name, strerror(errno));
	status = write_trace(recovery, out);
	err = cli_output_close(out, !status);
	if (err)
		return cli_fail("cannot write %s: %s", name, strerror(-err));
	if (!status)
		sum_up(recovery);
	return status;
}

int cli_recover(int argc, char **argv)
{
	struct recovery recovery = { .orphan.fd = -1 };
	int status = parse(&recovery, argc, argv) ?: recover(&recovery);

	rt_source_close(recovery.source);
	rt_orphan_rings_close(&recovery.orphan);
	rt_dict_free(&recovery.kept.thread_names.dict);
	return status;
}
