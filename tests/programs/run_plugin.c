// SPDX-License-Identifier: MIT
/* Loads each plugin in turn and calls its main(): run_plugin PLUGIN[:PLUGIN...] ARGUMENT... */
#include <dlfcn.h>
#include <err.h>
#include <string.h>

int main(int argc, char **argv)
{
	int status = 0;

	for (char *paths = argv[1], *path; !status && (path = strsep(&paths, ":"));) {
		void *plugin = dlopen(path, RTLD_NOW);
		int (*run)(int, char **) = plugin ? dlsym(plugin, "main") : NULL;

		if (!run)
			errx(1, "%s", dlerror());
		status = run(argc - 1, argv + 1);
	}
	return status;
}
