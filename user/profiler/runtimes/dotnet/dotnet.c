// SPDX-License-Identifier: MIT
#include "user/profiler/runtimes/dotnet/dotnet.h"

#include <string.h>

#define JIT_MEMORY "/memfd:doublemapper"

static bool is_managed(const struct rt_module *module)
{
	return module->is_pe || (module->kind == RT_FRAME_GENERATED &&
				 !strncmp(module->path, JIT_MEMORY, strlen(JIT_MEMORY)));
}

/* With W^X off the JIT's memory is anonymous, and only the assemblies tell whose it is. */
static bool runs_dotnet(const struct rt_process *process)
{
	rt_each(mapping, &process->mappings)
		if (is_managed(mapping->module))
			return true;
	return false;
}

bool rt_dotnet_prepare(struct rt_profiler_output *output, const struct rt_process *process,
		       const struct rt_stack *stack)
{
	for (uint32_t i = 0; output->managed && i < stack->depth; i++) {
		const struct rt_mapping *mapping = stack->mappings[i];

		if (mapping &&
		    (mapping->module->kind == RT_FRAME_GENERATED || mapping->module->is_pe))
			return !runs_dotnet(process) || output->managed(output, process->pid);
	}
	return true;
}
