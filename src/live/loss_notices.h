/* Says at the end of a run why calls are missing from it, and what helps. */
#pragma once

#include <sys/types.h>

#include "event/event.h"
#include "live/attach/loader.h"

/* One loading of a module, told by its folder in sysfs. */
struct module_instance {
	const char *name;
	ino_t folder;
};

typedef vec(struct module_instance) module_instance_vec;

/* Notes the modules that hold targets, since a kprobe does not keep its module loaded. */
void loss_notices_watch_modules(const struct loader *loader, module_instance_vec *modules);
void loss_notices_give(const struct loader *loader, const module_instance_vec *modules, const struct summary *summary);
/* Since a reader that has had enough is no failure, nothing else tells of it. Takes any error, or NULL. */
void notice_closed_pipe(const struct log *log, const struct error *error);
