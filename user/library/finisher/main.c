// SPDX-License-Identifier: MIT
/*
 * The finisher process. Each connection has a thread with its own descriptors, so no limit on those
 * bounds a family. Work is done in a child, with no more privilege than the program had at its end.
 * That fork copies as little of the other clients as it can, since a thousand may die at once.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "user/base/address.h"
#include "user/base/descriptors.h"
#include "user/base/privileges.h"
#include "user/base/unix_socket.h"
#include "user/library/finisher/orphan.h"
#include "user/protocol/ipc/descriptors.h"

#define STACK_SIZE (512 << 10)
/* Any user can connect, so one that does not send the secret is dropped after this. */
#define GREETING_TIMEOUT_MS 5000

struct client {
	LIST_ENTRY(client) link;
	int connection;
	bool settles; /* so it has no trace, and nobody need wait for it */
	struct rt_orphan_session orphan;
	pthread_t thread;
	char stack[STACK_SIZE]; /* fork() would write to each stack that libc had made */
};

static LIST_HEAD(, client) clients;
static struct client *ended; /* the last that did, whose thread is yet to be joined */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t left = PTHREAD_COND_INITIALIZER;
static sem_t running;
static uint64_t secret;

/* A peer of our own user may ask for less than we have; any other has what the kernel says. */
static void choose_credentials(struct client *client)
{
	struct rt_orphan_session *orphan = &client->orphan;
	struct rt_credentials *chosen = &orphan->credentials;
	socklen_t size = sizeof(chosen->groups);

	if (orphan->journal && orphan->peer.uid == geteuid()) {
		*chosen = orphan->journal->credentials;
		return;
	}
	*chosen = (struct rt_credentials){ .uid = orphan->peer.uid, .gid = orphan->peer.gid };
	if (!getsockopt(client->connection, SOL_SOCKET, SO_PEERGROUPS, chosen->groups, &size))
		chosen->group_count = (int)(size / sizeof(gid_t));
}

static bool assume(const struct rt_credentials *wanted)
{
	size_t groups = MAX(MIN(wanted->group_count, RT_MAX_GROUPS), 0);
	uint64_t kept = rt_capabilities_of(0).permitted & wanted->capabilities;

	prctl(PR_SET_KEEPCAPS, 1);
	return (!setgroups(groups, wanted->groups) || errno == EPERM) &&
	       !setresgid(wanted->gid, wanted->gid, wanted->gid) &&
	       !setresuid(wanted->uid, wanted->uid, wanted->uid) &&
	       !rt_capabilities_set((struct rt_capabilities){ kept, kept, 0 });
}

static struct rt_orphan_session *parent_of(const struct rt_orphan_session *orphan)
{
	struct client *other;

	LIST_FOREACH(other, &clients, link)
		if (other->orphan.watch.pid == orphan->watch.parent && other->orphan.journal &&
		    other->orphan.watch.lost == orphan->watch.parent_lost)
			return &other->orphan;
	return NULL;
}

static void set_inherited(const struct rt_orphan_session *orphan, bool inherited)
{
	int advice = inherited ? MADV_DOFORK : MADV_DONTFORK;

	if (!orphan || !orphan->journal)
		return;
	madvise(orphan->rings.header, orphan->rings.size, advice);
	madvise(orphan->journal, rt_memory_journal_size(&orphan->rings.shape), advice);
}

/* The worker gets the mappings of the client and its parent, and of no other. */
static pid_t fork_worker(struct rt_orphan_session *orphan)
{
	struct rt_orphan_session *parent;
	pid_t worker;

	pthread_mutex_lock(&lock);
	parent = orphan->journal ? parent_of(orphan) : NULL;
	orphan->parent_lost = parent ? &parent->rings.controls->lost : NULL;
	set_inherited(orphan, true);
	set_inherited(parent, true);
	worker = fork();
	if (worker) {
		set_inherited(orphan, false);
		set_inherited(parent, false);
	}
	pthread_mutex_unlock(&lock);
	return worker;
}

static void work_for(struct client *client, void (*work)(struct client *))
{
	pid_t worker;

	choose_credentials(client);
	worker = fork_worker(&client->orphan);
	if (!worker) {
		if (assume(&client->orphan.credentials))
			work(client);
		_exit(0);
	}
	if (worker > 0)
		waitpid(worker, NULL, 0);
}

static void look_up(struct client *client)
{
	struct rt_remote remote;

	if (recv(client->connection, &remote, sizeof(remote), 0) != sizeof(remote))
		return;
	remote.host[sizeof(remote.host) - 1] = remote.port[sizeof(remote.port) - 1] = '\0';
	rt_remote_resolve(&remote);
	rt_ipc_send(client->connection, &remote, sizeof(remote), NULL, 0);
}

static bool has_dead_client(void)
{
	struct client *client;

	LIST_FOREACH(client, &clients, link)
		if (!client->settles && kill(client->orphan.peer.pid, 0) && errno == ESRCH)
			return true;
	return false;
}

static void settle(struct client *asker)
{
	pthread_mutex_lock(&lock);
	asker->settles = true;
	pthread_cond_broadcast(&left);
	while (has_dead_client())
		pthread_cond_wait(&left, &lock);
	pthread_mutex_unlock(&lock);
}

static void finish(struct client *client)
{
	rt_orphan_finish(&client->orphan);
}

static bool receive(int fd, struct rt_finisher_message *message, int fds[RT_MAX_PASSED_FDS])
{
	return rt_ipc_receive(fd, &(struct iovec){ message, sizeof(*message) }, 1, fds) ==
	       sizeof(*message);
}

static bool map(struct rt_orphan_session *orphan, const struct rt_watch *watch, int fd)
{
	struct ring_set rings;
	void *journal;

	if (ring_set_open(&rings, fd))
		return false;
	journal = lseek(fd, 0, SEEK_END) <= rt_memory_journal_offset(&rings.shape)
			  ? MAP_FAILED
			  : mmap(NULL, rt_memory_journal_size(&rings.shape), PROT_READ | PROT_WRITE,
				 MAP_SHARED, fd, rt_memory_journal_offset(&rings.shape));
	pthread_mutex_lock(&lock);
	orphan->rings = rings;
	orphan->journal = journal == MAP_FAILED ? NULL : journal;
	orphan->watch = *watch;
	orphan->watch.output.name = orphan->watch.output.path;
	orphan->watch.output.path[PATH_MAX - 1] = '\0';
	orphan->watch.program[sizeof(watch->program) - 1] = '\0';
	set_inherited(orphan, false);
	pthread_mutex_unlock(&lock);
	return orphan->journal;
}

/* Until the flusher is gone. */
static void watch(struct client *client)
{
	struct rt_orphan_session *orphan = &client->orphan;
	struct rt_finisher_message message;
	int fds[RT_MAX_PASSED_FDS];

	while (receive(client->connection, &message, fds)) {
		if (message.command == RT_FINISHER_TAKE_OVER) {
			orphan->process = fds[0];
			continue;
		}
		close(orphan->output);
		orphan->output = fds[0];
		orphan->segment = message.segment;
		if (fds[1] >= 0)
			orphan->queue = fds[1];
	}
	if (rt_orphan_needs_work(orphan))
		work_for(client, finish);
	rt_atomic_store(&orphan->journal->state, RT_FINISHED, RELEASE);
	close(orphan->output);
}

static void serve(struct client *client)
{
	struct pollfd greeting = { .fd = client->connection, .events = POLLIN };
	struct rt_finisher_message message;
	int fds[RT_MAX_PASSED_FDS];

	if (poll(&greeting, 1, GREETING_TIMEOUT_MS) != 1 ||
	    !receive(client->connection, &message, fds) || message.secret != secret)
		return;
	client->orphan.folder = fds[1];
	if (message.command == RT_FINISHER_SETTLE)
		settle(client);
	else if (message.command == RT_FINISHER_LOOK_UP)
		work_for(client, look_up);
	else if (map(&client->orphan, &message.watch, fds[0]))
		watch(client);
}

static void forget(struct client *client)
{
	struct rt_orphan_session *orphan = &client->orphan;

	pthread_mutex_lock(&lock);
	LIST_REMOVE(client, link);
	pthread_cond_broadcast(&left);
	pthread_mutex_unlock(&lock);
	if (orphan->journal)
		munmap(orphan->journal, rt_memory_journal_size(&orphan->rings.shape));
	if (orphan->rings.header)
		ring_set_unmap(&orphan->rings);
}

static void *run_client(void *client)
{
	bool alone = rt_descriptors_detach(((struct client *)client)->connection);
	struct client *earlier;

	sem_post(&running);
	if (alone)
		serve(client);
	forget(client);
	earlier = __atomic_exchange_n(&ended, client, __ATOMIC_ACQ_REL);
	if (earlier) {
		pthread_join(earlier->thread, NULL);
		free(earlier);
	}
	return NULL;
}

/* No fork comes while a thread starts, which may hold locks in a sanitizer. */
static bool start_thread(void *(*run)(void *), struct client *client)
{
	pthread_attr_t attributes;
	pthread_t other, *thread = client ? &client->thread : &other;
	bool started;

	pthread_attr_init(&attributes);
	if (client)
		pthread_attr_setstack(&attributes, client->stack, sizeof(client->stack));
	else
		pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_mutex_lock(&lock);
	started = !pthread_create(thread, &attributes, run, client) && !sem_wait(&running);
	pthread_mutex_unlock(&lock);
	pthread_attr_destroy(&attributes);
	return started;
}

static void admit(int connection)
{
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return;
	client->connection = connection;
	client->settles = false;
	client->orphan = (struct rt_orphan_session){ .output = -1, .queue = -1, .process = -1 };
	client->orphan.peer = rt_unix_peer(connection);
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&clients, client, link);
	pthread_mutex_unlock(&lock);
	if (start_thread(run_client, client))
		return;
	forget(client);
	free(client);
}

static void await_no_clients(void)
{
	pthread_mutex_lock(&lock);
	while (!LIST_EMPTY(&clients))
		pthread_cond_wait(&left, &lock);
	pthread_mutex_unlock(&lock);
}

/* After this, accept() gives those who are waiting already and then fails, as does a connect(). */
static void *close_when_idle(void *unused)
{
	sem_post(&running);
	await_no_clients();
	shutdown(RT_FINISHER_FD, SHUT_RD);
	return unused;
}

static void run(void)
{
	bool closes = false;

	/* All the stacks are then one mapping, of which only what is used is resident. */
	mallopt(M_MMAP_MAX, 0);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	sem_init(&running, 0, 0);
	for (int fd; (fd = accept4(RT_FINISHER_FD, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
		admit(fd);
		closes = closes || start_thread(close_when_idle, NULL);
		if (!closes)
			shutdown(RT_FINISHER_FD, SHUT_RD);
	}
	close(RT_FINISHER_FD);
	await_no_clients();
}

/* Before any code of the program's own. All signals are blocked, as in the starting thread. */
static __attribute__((constructor(101))) void become_finisher(void)
{
	const char *value = getenv(RT_FINISHER_VARIABLE);

	if (!value)
		return;
	/* An upgrade may have replaced the file since the program loaded it. */
	if (!getauxval(AT_SECURE) &&
	    !strncmp(value, RINGTRACE_VERSION " ", sizeof(RINGTRACE_VERSION))) {
		secret = strtoull(value + sizeof(RINGTRACE_VERSION), NULL, 16);
		prctl(PR_SET_NAME, RT_FINISHER_NAME);
		signal(SIGCHLD, SIG_DFL);
		if (!chdir("/") && rt_descriptors_detach(RT_FINISHER_FD))
			run();
	}
	_exit(0);
}
