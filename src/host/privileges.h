/* What this process may do, and the settings that can stand in its way. None is ever changed. */
#pragma once

#include "host/host.h"

struct privileges {
	bool is_known; /* /proc shows this process */
	bool is_root;
	bool has_admin;		/* CAP_SYS_ADMIN, which implies the next two */
	bool has_bpf;		/* CAP_BPF */
	bool has_perfmon;	/* CAP_PERFMON */
	bool has_syslog;	/* CAP_SYSLOG */
	bool in_user_namespace; /* where capabilities do not count for tracing */
	bool has_seccomp;
	bool locked_down; /* for confidentiality; the integrity mode allows tracing */
};

struct privileges privileges_read(const struct host *host);
/* What surely forbids tracing, with the fix, or NULL. */
must_check struct error *privileges_lack(const struct host *host);
/* The likeliest cause of `code`, which is EPERM or EACCES, with the fix. */
returns_error struct error *privileges_denial(const struct host *host, int code);
returns_error struct error *privileges_lack_of_admin(void);
returns_error struct error *privileges_lockdown(void);
/* Why /proc/kallsyms shows zeros, with the fix. */
returns_error struct error *privileges_hidden_addresses(const struct host *host);
