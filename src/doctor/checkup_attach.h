/* Each attaches an idle program to a quiet kernel function by one mechanism, and detaches it. */
#pragma once

#include "host/host.h"

must_check struct error *checkup_attach_fentry(struct host *host);
must_check struct error *checkup_attach_kprobe(struct host *host);
must_check struct error *checkup_attach_kprobe_multi(struct host *host);
