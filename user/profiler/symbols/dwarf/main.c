// SPDX-License-Identifier: MIT
/* The resolver's process (user/protocol/resolver.h). It ends at its first failure. */
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "user/base/descriptors.h"
#include "user/base/privileges.h"
#include "user/base/unix_socket.h"
#include "user/include/ringtrace.h"
#include "user/profiler/runtimes/go/names.h"
#include "user/profiler/symbols/dwarf/lookup.h"
#include "user/profiler/symbols/elf_file.h"
#include "user/protocol/ipc/descriptors.h"

#define TICK_US 20000
/* Of a budget: the libraries and the stack have the first, and mapped debug files the second. */
#define BASE_MEMORY (4 << 20)
#define MAPPED_MEMORY (12 << 20)

struct table {
	struct rt_dwarf dwarf;
	struct rt_go_lines go;
	bool tried_dwarf, has_dwarf;
	rt_vector(GElf_Phdr) segments;
};

static rt_map(void *) tables; /* by key */
static struct rt_buffer packet;
static volatile sig_atomic_t ticked; /* since the last packet */
static struct {
	int fd; /* or -1 */
	struct stat status;
} binary; /* of the request */

static _Noreturn void fail(int err)
{
	uint8_t status[] = { RT_RESOLVER_END, 1, 0, -err };

	send(RT_RESOLVER_FD, status, sizeof(status), MSG_NOSIGNAL);
	_exit(0);
}

/* libdw asserts, a file can be cut under its mapping, and no core dump is wanted of either. */
static void on_crash(int signal, siginfo_t *info, void *context)
{
	(void)context;
	if (signal != SIGSEGV || !rt_debug_files_admit(info->si_addr))
		fail(errno == ENOMEM ? -ENOMEM : -EBADMSG);
}

static __attribute__((noreturn)) void on_no_memory(void)
{
	fail(-ENOMEM);
}

/* It interrupts whatever runs, so no loop in libdw can outlast the client. */
static void on_tick(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	ticked = true;
	if (poll(&(struct pollfd){ RT_RESOLVER_FD, 0, 0 }, 1, 0) > 0)
		_exit(0);
}

static void set_ticking(bool on)
{
	struct timeval period = { 0, on ? TICK_US : 0 };

	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

/* What was read from a file that has been overwritten may be another program's. */
static void send_packet(void)
{
	struct stat now;

	if (errno == ENOMEM || packet.failed)
		fail(-ENOMEM);
	if (!fstat(binary.fd, &now) &&
	    rt_nanoseconds(now.st_mtim) != rt_nanoseconds(binary.status.st_mtim))
		fail(-ESTALE);
	if (send(RT_RESOLVER_FD, packet.data, packet.size, MSG_NOSIGNAL) < 0)
		_exit(0);
	rt_buffer_clear(&packet);
	ticked = false;
}

static void write_row(enum nt_lines_event id, const struct rt_buffer *payload)
{
	if (packet.size + payload->size + 3 > RT_RESOLVER_PACKET)
		send_packet();
	rt_put_uint(&packet, id, 1);
	rt_put_uint(&packet, payload->size, 2);
	rt_put(&packet, payload->data, payload->size);
}

/* A debug file has the segments' addresses, but not their offsets: the bias places the first. */
static void find_segments(struct table *table, const struct rt_debug_files *files)
{
	Elf *own = files->elf < 0 ? NULL : rt_elf_begin(files->elf);
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(own ?: table->go.table.elf ?: table->dwarf.files.main->elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
			continue;
		header.p_offset = own ? header.p_offset : header.p_vaddr - files->bias;
		if (own || !rt_count(&table->segments))
			rt_push(&table->segments, header);
	}
	elf_end(own);
}

static int open_dwarf(struct table *table, const struct rt_debug_files *given)
{
	struct rt_debug_files files = *given;
	int err;

	files.root = table->dwarf.rows.root;
	err = rt_dwarf_files_open(&table->dwarf.files, &files);
	table->tried_dwarf = true;
	table->has_dwarf = !err;
	if (!err)
		dwarf_new_oom_handler(table->dwarf.files.dwarf, on_no_memory);
	return err && errno == ENOMEM ? -ENOMEM : err;
}

static bool open_go(struct table *table, int fd)
{
	Elf *elf = rt_elf_begin(fd);
	struct rt_debug_file *file = rt_go_has_table(elf) ? rt_debug_file_map(dup(fd)) : NULL;

	elf_end(elf);
	return file && rt_go_lines_open(&table->go, file->elf);
}

static struct table *open_table(const struct rt_debug_files *files)
{
	struct table *table = calloc(1, sizeof(*table));
	int err;

	if (!table)
		fail(-ENOMEM);
	/* A copy in memory has no date of its own. */
	table->dwarf.rows = (struct rt_line_rows){
		.table = files->table,
		.built = binary.status.st_nlink ? rt_nanoseconds(binary.status.st_mtim) : 0,
		.root = dup(files->root),
		.write = write_row,
	};
	if (!open_go(table, files->elf < 0 ? files->debug : files->elf) &&
	    (err = open_dwarf(table, files)))
		fail(err);
	find_segments(table, files);
	return table;
}

/* A Go program needs its DWARF only for its C, and keeps its own lines if that cannot be read. */
static size_t look_up(struct table *table, const struct rt_debug_files *files, uint64_t address,
		      struct rt_line_ids locations[RT_MAX_LOCATIONS])
{
	if (rt_go_function_at(&table->go.table, address, &(struct rt_go_function){ 0 }))
		return rt_go_lookup(&table->go, address, &table->dwarf.rows, locations);
	if (!table->tried_dwarf && errno != ENOMEM && open_dwarf(table, files))
		errno = 0;
	return table->has_dwarf ? rt_dwarf_lookup(&table->dwarf, address, locations) : 0;
}

static void resolve(struct table *table, const struct rt_debug_files *files, uint64_t offset)
{
	struct rt_line_ids locations[RT_MAX_LOCATIONS];
	size_t count = 0;

	rt_each(segment, &table->segments)
		if (offset - segment->p_offset < segment->p_memsz)
			count = look_up(table, files, offset - segment->p_offset + segment->p_vaddr,
					locations);
	rt_line_rows_frame(&table->dwarf.rows, offset, locations, count);
	if (ticked || errno == ENOMEM)
		send_packet();
}

static void answer(const struct rt_resolver_request *request, size_t count, const int *fds)
{
	struct rt_debug_files files = { request->table, .bias = request->bias, request->path };
	int *places[] = { &files.elf, &files.debug, &files.shared, &files.root };
	void **known = rt_map_put(&tables, &request->table, sizeof(request->table));
	struct table *table;

	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++)
		*places[i] = request->passed[i] ? *fds++ : -1;
	binary.fd = files.elf;
	if (fstat(binary.fd, &binary.status))
		binary.status = (struct stat){ 0 };
	if (!known)
		fail(-ENOMEM);
	table = *known = *known ?: open_table(&files);
	table->dwarf.rows.next_id = request->first_id;
	for (size_t i = 0; i < count; i++)
		resolve(table, &files, request->offsets[i]);
	write_row(RT_RESOLVER_END, &(struct rt_buffer){ (uint8_t[]){ 0 }, 1, 1, false });
	send_packet();
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	sigaction(
		number,
		&(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_RESTART | SA_SIGINFO },
		NULL);
}

/* ASan's shadow memory would count. */
static void keep_to(uint64_t budget)
{
	struct rlimit limit;

	rt_debug_files_limit(MAPPED_MEMORY);
	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = MIN(limit.rlim_cur, budget - BASE_MEMORY - MAPPED_MEMORY);
#ifndef __SANITIZE_ADDRESS__
	setrlimit(RLIMIT_DATA, &limit);
#endif
}

/* Docker's root has only the wider of the two. A service's seccomp filter may kill for capset(). */
static void keep_only_reading(void)
{
	uint64_t held = rt_capabilities_of(0).permitted;
	uint64_t kept = held & 1 << CAP_DAC_READ_SEARCH ?: held & 1 << CAP_DAC_OVERRIDE;

	if (kept != held)
		rt_capabilities_set((struct rt_capabilities){ kept, kept, 0 });
}

/* An orphan was given a listener. Anybody can connect to that, but only its maker is served. */
static bool take_connection(void)
{
	pid_t maker = rt_unix_peer(RT_RESOLVER_FD).pid;
	int fd = accept4(RT_RESOLVER_FD, NULL, NULL, 0);

	if (fd < 0)
		return errno == EINVAL;
	return rt_unix_peer(fd).pid == maker && dup3(fd, RT_RESOLVER_FD, 0) >= 0 && !close(fd);
}

static void set_up(void)
{
	static const int crashes[] = { SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV };
	sigset_t none;

	prctl(PR_SET_NAME, RT_RESOLVER_NAME);
	keep_only_reading();
	if (!rt_descriptors_detach(RT_RESOLVER_FD))
		for (int fd = 0; fd < RT_RESOLVER_FD; fd++)
			close(fd);
	for (size_t i = 0; i < sizeof(crashes) / sizeof(*crashes); i++)
		handle(crashes[i], on_crash);
	handle(SIGALRM, on_tick);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	elf_version(EV_CURRENT);
}

/* The library's main(). An upgrade may have replaced the file since its client loaded it. */
int rt_resolver_main(int count, char **arguments)
{
	static struct rt_resolver_request request;
	const size_t head = offsetof(struct rt_resolver_request, offsets);
	int fds[RT_MAX_PASSED_FDS];
	ssize_t size;

	if (!take_connection() || count != 2 || strcmp(arguments[1], RINGTRACE_VERSION) != 0 ||
	    chdir("/"))
		fail(-ENOEXEC);
	set_up();
	while ((size = rt_ipc_receive(RT_RESOLVER_FD, &(struct iovec){ &request, sizeof(request) },
				      1, fds)) >= (ssize_t)head) {
		if (request.budget)
			keep_to(request.budget);
		set_ticking(true);
		answer(&request, (size - head) / sizeof(*request.offsets), fds);
		set_ticking(false);
		rt_ipc_close_all(fds);
	}
	_exit(0);
}
