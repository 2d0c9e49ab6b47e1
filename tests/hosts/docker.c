// SPDX-License-Identifier: MIT
/*
 * docker COMMAND...: runs a command under a filter that denies what Docker's default seccomp
 * profile denies to a container with the default capabilities. Like Docker, it needs CAP_SYS_ADMIN
 * and leaves set-id programs working.
 */
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The x86-64 calls of Linux 6.1 that the profile leaves out, but those that are not implemented. */
static char denied[] =
	"acct add_key bpf clock_settime delete_module fanotify_init finit_module fsconfig fsmount "
	"fsopen fspick get_mempolicy init_module io_uring_enter io_uring_register io_uring_setup "
	"ioperm iopl kcmp kexec_file_load kexec_load keyctl lookup_dcookie mbind migrate_pages "
	"mount mount_setattr move_mount move_pages open_by_handle_at open_tree perf_event_open "
	"pidfd_getfd pivot_root process_madvise quotactl quotactl_fd reboot request_key "
	"set_mempolicy set_mempolicy_home_node setdomainname sethostname setns settimeofday "
	"swapoff swapon sysfs syslog umount2 unshare uselib userfaultfd ustat vhangup";

static const unsigned namespaces[] = { CLONE_NEWNS,   CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
				       CLONE_NEWUSER, CLONE_NEWPID,    CLONE_NEWNET };

static scmp_filter_ctx filter;

static void check(int result, const char *what)
{
	if (result)
		errx(1, "%s: %s", what, strerror(-result));
}

static void deny(const char *call, int error, const struct scmp_arg_cmp *when)
{
	check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error),
				     seccomp_syscall_resolve_name(call), !!when, when),
	      call);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: docker COMMAND...");
	filter = seccomp_init(SCMP_ACT_ALLOW);
	check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0), "libseccomp");

	for (char *rest = denied; rest;)
		deny(strsep(&rest, " "), EPERM, NULL);
	for (size_t i = 0; i < sizeof(namespaces) / sizeof(*namespaces); i++)
		deny("clone", EPERM, &SCMP_A0(SCMP_CMP_MASKED_EQ, namespaces[i], namespaces[i]));
	deny("clone3", ENOSYS, NULL);
	deny("socket", EPERM, &SCMP_A0(SCMP_CMP_EQ, AF_ALG, 0));
	deny("socket", EPERM, &SCMP_A0(SCMP_CMP_EQ, AF_VSOCK, 0));
	/* The profile allows a few personas, and asking for the present one. We set none. */
	deny("personality", EPERM, &SCMP_A0(SCMP_CMP_NE, 0xffffffff, 0));

	check(seccomp_load(filter), "cannot load the filter");
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
