/* What this kernel lets this process do, found by trying and never from a version number. */
#pragma once

#include "host/host.h"

enum feature {
	FEATURE_BPF, /* loading tracing programs and making a ring buffer at all */
	FEATURE_FENTRY,
	FEATURE_FENTRY_12_ARGUMENTS,
	FEATURE_FENTRY_MULTI,
	FEATURE_KPROBE,
	FEATURE_KPROBE_MULTI,
	FEATURE_UPROBE, /* of either kind */
	/* Trampolines on subprograms keep the tail-call count, so tracing one cannot make its program loop. */
	FEATURE_TAIL_CALL_SAFE_TRAMPOLINE,
	FEATURE_COUNT,
};

/* NULL if it works, else the cause and the fix, which the host owns. Cheap, cached, and probes no one else's code. */
const struct error *feature_lack(struct host *host, enum feature feature);
/* The same as an error that the caller owns. */
must_check struct error *feature_require(struct host *host, enum feature feature);
/* Gives an EPERM or EACCES its real cause and fix (capabilities, lockdown, sysctls). Returns `error`, or NULL for NULL.
 */
must_check struct error *explain_denial(struct host *host, struct error *error);
void features_close(struct features *features);
