// SPDX-License-Identifier: MIT
#include "user/profiler/runtimes/interpreters.h"

#include "user/include/ringtrace.h"

static const struct rt_interpreter *const all[] = { &rt_python_interpreter, NULL };

const struct rt_interpreter *rt_interpreter_at(uint64_t address)
{
	for (size_t i = 0; all[i]; i++)
		if (all[i]->runtime == address >> RT_RUNTIME_SHIFT)
			return all[i];
	return NULL;
}

void rt_interpreter_recognize(int fd, const char *path, struct rt_interpreter_file *file)
{
	Elf *elf = rt_elf_begin(fd);

	for (size_t i = 0; all[i] && !file->interpreter; i++)
		if (all[i]->recognize(elf, path, file))
			file->interpreter = all[i];
	elf_end(elf);
}

static bool can_bind(const struct rt_interpreters *interpreters)
{
	return interpreters->sampler && interpreters->sampler->ops->interpret;
}

void rt_interpreters_add(struct rt_interpreters *interpreters, const struct rt_module *module,
			 const struct rt_image *image)
{
	const struct rt_interpreter_file *file = &module->runtime;
	struct rt_sampler *sampler = interpreters->sampler;

	if (!file->layout || !can_bind(interpreters))
		return;
	if (file->program_size)
		sampler->ops->interpret(sampler, &(struct rt_image){ file->program_size, 0 },
					file->layout);
	if (image && image->end_code)
		sampler->ops->interpret(sampler, image, file->layout);
}

void rt_interpreters_look_ahead(struct rt_interpreters *interpreters, const rt_timeline *timeline)
{
	struct rt_proc_stat stat;

	if (!can_bind(interpreters))
		return;
	rt_each(event, timeline) {
		if (event->kind == RT_SEEN) {
			rt_each(mapping, &event->snapshot->mappings)
				rt_interpreters_add(interpreters, mapping->module,
						    &event->snapshot->stat.image);
		} else if (event->kind == RT_MAPPED && event->mapped.module->runtime.layout) {
			bool needs_image = !event->mapped.module->runtime.program_size;

			rt_interpreters_add(interpreters, event->mapped.module,
					    needs_image && !rt_proc_stat(event->pid, &stat)
						    ? &stat.image
						    : NULL);
		}
	}
}

void rt_interpreters_missed(struct rt_interpreters *interpreters, const struct rt_process *process,
			    const struct rt_module *module)
{
	const struct rt_interpreter_file *file = &module->runtime;

	rt_interpreters_add(interpreters, module, &process->image);
	if (interpreters->advised || (file->layout && can_bind(interpreters)))
		return;
	interpreters->advised = true;
	if (file->layout)
		interpreters->config->log(
			RINGTRACE_WARNING,
			"without BPF, process %d has %s in place of its functions; give ringtrace CAP_BPF and CAP_PERFMON, or make the interpreter the command to record",
			process->pid, file->interpreter->name);
	else
		interpreters->config->log(
			RINGTRACE_WARNING,
			"%s is of a version that ringtrace does not know, so stacks have %s in place of its functions; it knows %s",
			module->path, file->interpreter->name, file->interpreter->known);
}
