// SPDX-License-Identifier: MIT
#include "user/trace/model/conventions.h"

#include <ctype.h>
#include <string.h>

#include "user/base/strview.h"

#define CLONE " [clone "

/* Each list ends with NULL. */
static bool starts_with_any(const char *text, const char *const *starts)
{
	while (*starts && strncmp(text, *starts, strlen(*starts)) != 0)
		starts++;
	return *starts;
}

/* The length of such an ending at @text, or 0. */
static size_t ending_at(const char *text)
{
	static const char *const numbered[] = { ".part.",     ".isra.",	       ".constprop.",
						".lto_priv.", ".llvm.",	       ".__uniq.",
						".cold.",     ".specialized.", NULL };
	const char *number = strchr(text + 1, '.');

	if (starts_with_any(text, numbered) && isdigit((unsigned char)number[1]))
		return number + 1 - text + strspn(number + 1, "0123456789");
	return starts_with_any(text, (const char *[]){ ".cold", ".localalias", NULL })
		       ? 1 + strspn(text + 1, "acdilos")
		       : 0;
}

static bool has_only_endings(const char *text)
{
	while (*text == '.' && ending_at(text))
		text += ending_at(text);
	return !*text;
}

/* A name that has endings has no other dot, as Go's and Java's do. */
size_t rt_name_stem(const char *name)
{
	const char *clone = strstr(name, CLONE "."), *dot = strchr(name, '.');

	if (clone)
		return clone - name;
	return dot && dot > name && has_only_endings(dot) ? (size_t)(dot - name) : strlen(name);
}

/* <Vec<T> as Trait>::f belongs to Vec, but a method of a built-in type or any T to its trait. */
static const char *rust_owner(const char *name)
{
	const char *trait = strstr(name, " as "), *path = strstr(name, "::");

	if (*name != '<')
		return name;
	if (trait && (!path || trait < path))
		return trait + strlen(" as ");
	while (path && path > name && (isalnum((unsigned char)path[-1]) || path[-1] == '_'))
		path--;
	return path ?: name;
}

bool rt_name_is_standard(const char *name, bool cplusplus)
{
	static const char *const rust[] = { "core::",  "alloc::", "std::",     "hashbrown::",
					    "__rust_", "__rdl_",  "__rustc::", NULL };

	return starts_with_any(name, (const char *[]){ "std::", "__gnu_cxx::", NULL }) ||
	       (!cplusplus && starts_with_any(rust_owner(name), rust));
}

bool rt_file_is_installed(const char *path)
{
	static const char *const folders[] = { "/usr/include/",	  "/usr/lib/gcc/",
					       "/usr/lib/llvm",	  "/usr/lib/clang",
					       "/usr/src/rustc-", "/rustc/",
					       "/rust/deps/",	  NULL };

	return starts_with_any(path, folders) || strstr(path, "/include/c++/") ||
	       strstr(path, "/rustlib/src/");
}

bool rt_file_is_cplusplus(const char *path)
{
	return rt_strview_in(rt_strview(strrchr(path, '.') ?: ""),
			     ".cc,.cpp,.cxx,.c++,.hh,.hpp,.hxx");
}

bool rt_module_is_runtime(const char *module)
{
	static const char *const starts[] = { "libc.so", "libm.so",   "libpthread.so", "ld-linux",
					      "ld-musl", "libstdc++", "libc++",	       "libgcc_s",
					      "libstd-", "[vdso]",    "libringtrace",  NULL };

	return starts_with_any(module, starts);
}
