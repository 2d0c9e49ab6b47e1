// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/session/sources/event_stacks.h"
#include "user/session/sources/tids.h"
#include "user/tools/cli/record/dotnet/eventpipe.h"
#include "user/tools/cli/record/dotnet/follower.h"

/* A runtime sends what it has every 100 ms, if it gets to run, and nothing when it has nothing. */
#define LAG (300 * RT_MS)
#define LISTING_TIMEOUT (4 * RT_SECOND)
#define RETRY (60 * RT_SECOND) /* for a process that could not be reached */
#define DEFAULT_BUFFER_MB 64

struct cli_dotnet_process {
	struct cli_dotnet_process *next;
	pid_t pid;
	struct cli_follower *follower;
	struct cli_follower_status status; /* as of this pass */
	uint64_t started, ended;	   /* its follower; the latter is 0 until then */
	uint64_t lost;			   /* as written */
	int stream;
	struct rt_event_stacks stacks;
	struct rt_tids tids;
	rt_vector(int) schemas; /* the writer's, by the reader's index; 0 for none yet */
	struct nt_labels labels;
};

static struct cli_dotnet_process *follow(struct cli_dotnet *dotnet, pid_t pid)
{
	struct cli_dotnet_process *process = dotnet->processes;

	while (process && process->pid != pid)
		process = process->next;
	if (process || !(process = calloc(1, sizeof(*process))))
		return process;
	process->follower = cli_follower_start(dotnet, pid);
	if (!process->follower) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	process->started = rt_now();
	process->stream = nt_writer_add_stream(dotnet->pass->writer);
	rt_tids_open(&process->tids, pid);
	process->next = dotnet->processes;
	return dotnet->processes = process;
}

static int schema_of(struct cli_dotnet_process *process, struct nt_writer *writer,
		     const struct nt_read_schema *from)
{
	int *known = rt_grow_to(&process->schemas, from->index);
	struct nt_schema schema = { .provider = from->provider,
				    .name = from->supplied ? "" : from->name,
				    .id = from->id,
				    .level = from->level,
				    .opcode = from->opcode,
				    .keywords = from->keywords,
				    .version = from->version,
				    .payload = from->supplied ? NULL : &from->payload,
				    /* An application's would take its thread's time in topN. */
				    .stock = !strncmp(from->provider, "Microsoft-Windows-", 18),
				    .keep_id = from->supplied };

	if (known && *known <= 0)
		*known = nt_writer_schema(writer, &schema);
	return known ? *known : -ENOMEM;
}

static bool write_event(struct cli_dotnet_process *process, struct nt_writer *writer, uint64_t time,
			const struct cli_dotnet_event *from)
{
	int schema = schema_of(process, writer, from->schema);
	struct nt_event event = { .schema = schema,
				  .pid = process->pid,
				  .tid = rt_tids_translate(&process->tids, from->tid),
				  .cpu = NT_NO_CPU,
				  .time = time,
				  .payload = from->data,
				  .size = from->size,
				  .labels = &process->labels };

	if (schema < 0 || (from->has_stack && !rt_event_stacks_take(&process->stacks, &event)))
		return false;
	rt_buffer_clear(&process->labels.bytes);
	if (from->has_activity)
		nt_labels_add(&process->labels, NT_LABEL_ACTIVITY, from->activity, 16);
	if (from->has_related)
		nt_labels_add(&process->labels, NT_LABEL_RELATED, from->related, 16);
	if (from->has_stack)
		rt_event_stacks_name(&process->stacks, &event);
	nt_writer_event(writer, process->stream, &event);
	return true;
}

static bool take_code(struct cli_dotnet_process *process, struct rt_jits *jits,
		      const struct rt_code_change *code)
{
	bool taken =
		rt_jit_take(jits, &process->stacks.jit, process->pid, 0, code, rt_code_size(code));

	rt_jit_has_modules(process->stacks.jit);
	return taken;
}

/* Passes on what the follower has up to @until. Whatever is later than the pass gets its end. */
static void pass_on(struct cli_dotnet_process *process, const struct rt_pass *pass, uint64_t until)
{
	struct cli_dotnet_item item;

	while (cli_follower_take(process->follower, until, &item)) {
		if (item.code ? !take_code(process, &pass->profile->jits, item.code)
			      : !write_event(process, pass->writer,
					     MIN(item.time, pass->span.to.ns), item.event))
			nt_writer_lost(pass->writer, process->stream, 1);
		free(item.code);
		free(item.event);
	}
}

static bool awaits_rundown(const struct cli_dotnet_process *process)
{
	return !process->status.listed && rt_now() < process->started + LISTING_TIMEOUT;
}

/* For the profiler, whose samples of managed code wait until this is true. */
static bool has_names(struct rt_row_source *source, pid_t pid)
{
	struct cli_dotnet *dotnet = (struct cli_dotnet *)source;
	struct cli_dotnet_process *process = follow(dotnet, pid);

	if (!process || process->status.listed)
		return true;
	process->status = cli_follower_status(process->follower);
	if (process->status.listed)
		pass_on(process, dotnet->pass, 0);
	return !awaits_rundown(process);
}

static int open_source(struct rt_row_source *source, const struct rt_pass *pass)
{
	((struct cli_dotnet *)source)->pass = pass;
	pass->profile->dotnet = source;
	pass->profile->has_managed_names = has_names;
	return 0;
}

static void prepare(struct rt_row_source *source, struct rt_pass *pass)
{
	struct cli_dotnet *dotnet = (struct cli_dotnet *)source;

	pthread_mutex_lock(&dotnet->lock);
	rt_each(pid, &dotnet->noticed)
		follow(dotnet, *pid);
	rt_vector_free(&dotnet->noticed);
	pthread_mutex_unlock(&dotnet->lock);
	if (pass->last)
		eventfd_write(dotnet->stopping, 1);
	for (struct cli_dotnet_process *each = dotnet->processes; each; each = each->next) {
		if (pass->last)
			cli_follower_wait(each->follower);
		each->status = cli_follower_status(each->follower);
		if (each->status.ended) {
			each->ended = each->ended ?: rt_now();
			continue;
		}
		pass->known = MIN(pass->known, awaits_rundown(each) ? 0 : rt_now() - LAG);
		pass->period = MIN(pass->period, 2 * RT_PASS_PERIOD);
	}
}

static void remove_first(struct cli_dotnet_process **link)
{
	struct cli_dotnet_process *process = *link;

	*link = process->next;
	cli_follower_free(process->follower);
	rt_event_stacks_free(&process->stacks);
	rt_tids_free(&process->tids);
	rt_vector_free(&process->schemas);
	rt_buffer_free(&process->labels.bytes);
	free(process);
}

/* Its last samples may wait for some time, and need its names. */
static bool is_over(const struct cli_dotnet_process *process, const struct rt_pass *pass)
{
	uint64_t grace = process->status.connected ? RT_SECOND : RETRY;

	return process->ended && pass->profile->reached > process->ended + grace;
}

static uint64_t drain(struct rt_row_source *source, struct rt_pass *pass)
{
	struct cli_dotnet_process **link = &((struct cli_dotnet *)source)->processes;

	for (struct cli_dotnet_process *process; (process = *link);) {
		rt_event_stacks_begin_pass(&process->stacks, pass->profile, &pass->span);
		rt_tids_begin_pass(&process->tids, pass->span.to.ns);
		/* The rundown comes first, as a JIT's changes are taken in time order. */
		if (process->status.listed)
			pass_on(process, pass, pass->last ? UINT64_MAX : pass->reached);
		nt_writer_lost(pass->writer, process->stream, process->status.lost - process->lost);
		process->lost = process->status.lost;
		if (!is_over(process, pass)) {
			link = &process->next;
			continue;
		}
		if (process->stream >= 0)
			nt_writer_remove_stream(pass->writer, process->stream);
		remove_first(link);
	}
	return pass->reached;
}

static void close_source(struct rt_row_source *source)
{
	struct cli_dotnet *dotnet = (struct cli_dotnet *)source;

	eventfd_write(dotnet->stopping, 1);
	while (dotnet->processes)
		remove_first(&dotnet->processes);
}

void cli_dotnet_free(struct cli_dotnet *dotnet)
{
	if (!dotnet->source.ops)
		return;
	close(dotnet->stopping);
	rt_buffer_free(&dotnet->providers);
	rt_vector_free(&dotnet->noticed);
}

int cli_dotnet_init(struct cli_dotnet *dotnet, const struct ringtrace_options *options)
{
	static const struct rt_row_source_ops ops = {
		.open = open_source, .prepare = prepare, .drain = drain, .close = close_source
	};

	dotnet->source.ops = &ops;
	dotnet->asked = cli_eventpipe_put_events(&dotnet->providers, options);
	dotnet->buffer_mb = options->buffer_mb ?: DEFAULT_BUFFER_MB;
	pthread_mutex_init(&dotnet->lock, NULL);
	dotnet->stopping = eventfd(0, EFD_CLOEXEC);
	return dotnet->stopping < 0 ? -errno : dotnet->providers.failed ? -ENOMEM : 0;
}

void cli_dotnet_notice(struct cli_dotnet *dotnet, pid_t pid)
{
	pthread_mutex_lock(&dotnet->lock);
	rt_push(&dotnet->noticed, pid);
	pthread_mutex_unlock(&dotnet->lock);
}

bool cli_dotnet_is_host(const char *path)
{
	char config[PATH_MAX + 32];

	snprintf(config, sizeof(config), "%s.runtimeconfig.json", path);
	return !strcmp(basename(path), "dotnet") || !access(config, F_OK);
}
