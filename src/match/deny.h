/* What is never probed. Each function gives the reason, or NULL. */
#pragma once

/* For a kernel function. */
const char *denial_reason(const char *name);
/* For the inside of one that may be hooked. */
const char *path_denial_reason(const char *name);
/* For the hooks that `why` puts on all functions at once. */
const char *survey_denial_reason(const char *name);
/* `name` has no category. */
const char *tracepoint_denial_reason(const char *name);
/* For a return probe on a user function. */
const char *return_probe_denial_reason(const char *name);
