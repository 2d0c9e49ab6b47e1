/* SPDX-License-Identifier: MIT */
/*
 * The files that processes have mapped, each once. A file is opened as soon as we hear of it, and
 * read on the loader's thread when a sample first needs it. Any thread may call.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "user/profiler/runtimes/interpreter.h"
#include "user/profiler/scope/proc.h"
#include "user/profiler/symbols/elf_file.h"
#include "user/profiler/symbols/provider.h"

struct rt_elf_copy;
struct rt_modules;

enum rt_module_origin {
	RT_NO_FILE,
	RT_PLAIN_FILE,
	/* These two are copies in memory (elf_copy.h). Their hash stands for their time. */
	RT_PART_OF_FILE,
	RT_LOADED_IMAGE,
	RT_VDSO,
	RT_BUILT_IN, /* the kernel, the markers, or an interpreter's frames */
};

/* With the path, the key of a module. Size and time tell of a file rewritten in place. */
struct rt_module_identity {
	uint64_t origin, device, inode, size, modified;
};

/* What tables/ keeps of a module, under its lock. */
struct rt_module_table {
	uint64_t key;	 /* of its unwind table; 0 for an empty one */
	uint64_t served; /* when the compiler last looked at it, or 0 */
	bool wanted;
};

/* Only modules.c changes one, apart from @sets and @table. */
struct rt_module {
	struct rt_module_identity identity;
	enum rt_frame_kind kind; /* of its frames. Generated code has its names in the process. */
	struct rt_modules *modules;
	TAILQ_ENTRY(rt_module) link; /* among the unused */
	unsigned references;
	int fd;
	int root; /* of the process that had it first, if that is not ours; for its debug file */
	struct rt_region region; /* where it was first seen */
	struct rt_elf_summary summary;
	struct rt_interpreter_file runtime;
	bool is_pe; /* as .NET maps its assemblies */
	atomic_bool requested, loaded;
	struct rt_symbol_set *sets; /* for others to read once it is loaded */
	struct rt_module_table table;
	char path[];
};

typedef rt_vector(struct rt_module *) rt_module_list;

int rt_modules_open(struct rt_modules **modules);
void rt_modules_close(struct rt_modules *modules);

/* These return a reference, or NULL if memory ran out. A file out of reach has no symbols. */
struct rt_module *rt_module_of(struct rt_modules *modules, const struct rt_region *region);
/* Takes over @copy, which is of what @region has. */
struct rt_module *rt_module_of_copy(struct rt_modules *modules, const struct rt_region *region,
				    const struct rt_elf_copy *copy);
/* Another one whenever the kernel's own modules have changed. */
struct rt_module *rt_module_of_kernel(struct rt_modules *modules);
/* Names the marker frames of user/base/frame.h. */
struct rt_module *rt_module_of_markers(struct rt_modules *modules);
/* Holds the made-up addresses of its frames. */
struct rt_module *rt_module_of_interpreter(struct rt_modules *modules,
					   const struct rt_interpreter *interpreter);
struct rt_module *rt_module_hold(struct rt_module *module);
void rt_module_release(struct rt_module *module); /* takes NULL too */

/* A new descriptor of its very file, or of a copy of the vDSO, for pread(); or -errno. */
int rt_module_file(const struct rt_module *module);
/* False if @fd was overwritten, so that what was read from it is another program's. */
bool rt_module_is_unchanged(const struct rt_module *module, int fd);
/* Whether its build id begins with these bytes, or for 0, it has none that long. */
bool rt_module_has_build_id(const struct rt_module *module, uint64_t start);
/* Whether its symbols are loaded. The first call asks for that. */
bool rt_module_request(struct rt_module *module);
