// SPDX-License-Identifier: MIT
/* The outputs of `ringtrace record`: what each -o becomes, and how they are taken back. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/address.h"
#include "user/base/files.h"
#include "user/base/log.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/record/record.h"
#include "user/tools/cli/record/uploads.h"

int cli_outputs_add(struct cli_outputs *outputs, const char *name)
{
	name = strcmp(name, "/dev/stdout") == 0 ? "-" : name;
	if (outputs->count == RT_MAX_OUTPUTS)
		return rt_fail(-EINVAL, "give -o at most %d times", RT_MAX_OUTPUTS);
	if (cli_outputs_have(outputs, name))
		return rt_fail(-EINVAL, "-o names the same output twice; give each once");
	outputs->all[outputs->count++].name = name;
	return 0;
}

bool cli_outputs_have(const struct cli_outputs *outputs, const char *name)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (strcmp(outputs->all[i].name, name) == 0)
			return true;
	return false;
}

static void doubt_bare_address(const char *name)
{
	if (!rt_is_stream(name) && !fnmatch("+([!/]):+([0-9])", name, FNM_EXTMATCH))
		cli_warn("%s is taken as a file's name; for a collector, give -o http://%s", name,
			 name);
}

int cli_outputs_prepare(struct cli_outputs *outputs, const struct ringtrace_options *options)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct rt_output_config *output = &outputs->all[i];
		bool upload = rt_is_upload(output->name);
		int err;

		doubt_bare_address(output->name);
		rt_output_configure(output, output->name, options);
		err = upload ? cli_uploads_add(output) : 0;
		if (err)
			return err;
		output->spooled = upload;
		output->arguments = options->arguments;
		stat(output->name, &outputs->earlier[i]);
	}
	return 0;
}

static void take_back(const char *written, const struct stat *earlier)
{
	char path[PATH_MAX], old[PATH_MAX + sizeof(".old")];
	struct stat ours;

	if (strcmp(written, "-") == 0 || rt_is_stream(written) || !realpath(written, path) ||
	    stat(path, &ours) || !S_ISREG(ours.st_mode))
		return;
	snprintf(old, sizeof(old), "%s.old", path);
	if (rt_is_file(old, earlier))
		rename(old, path);
	else if (!rt_is_file(path, earlier))
		unlink(path);
}

void cli_outputs_take_back(const struct cli_outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++)
		take_back(outputs->all[i].path, &outputs->earlier[i]);
}
