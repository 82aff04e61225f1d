#include "host/host.h"

#include "host/bpf/programs.h"
#include "host/features.h"
#include "host/kernel/lines.h"
#include "host/kernel/memory.h"
#include "host/kernel/symbols.h"
#include "host/kernel/text.h"
#include "host/kernel/types.h"
#include "host/provider.h"
#include "host/source_text.h"
#include "host/user/objects.h"

void host_close(struct host *host)
{
	vec_free(&host->ftrace_sites);
	own_catalog_close(take(host->catalog));
	kprobe_sites_close(take(host->kprobes));
	source_texts_close(take(host->sources));
	features_close(take(host->features));
	kernel_lines_close(take(host->lines));
	kernel_symbols_close(take(host->symbols));
	user_objects_close(take(host->objects));
	programs_close(take(host->programs));
	kernel_memory_close(take(host->memory));
	kernel_types_close(take(host->types));
}

char *host_path(const struct host *host, const char *format, ...)
{
	cleanup_free char *path = xformatted(format);

	return xasprintf("%s%s", host->root, path);
}
