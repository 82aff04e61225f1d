#include "live/kprobe_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/symbols.h"
#include "host/tracefs.h"
#include "live/kprobe.h"

#define DEFINITIONS "kprobe_events"
#define GROUP "lbrtrace"

/*
 * A run holds a lock on one byte of the definitions file, and its event is named after that byte. The lock ends with
 * the process, and unlike a pid it means the same in every namespace.
 */
static struct flock lock_for(uint32_t token)
{
	return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = token, .l_len = 1 };
}

static struct error *open_definitions(const struct host *host, int *tracefs, int *definitions)
{
	struct error *error = tracefs_open(host, tracefs);

	if (error)
		return error;
	/* O_TRUNC would remove everyone's probes. */
	*definitions = openat(*tracefs, DEFINITIONS, O_WRONLY | O_APPEND | O_CLOEXEC);
	return *definitions < 0 ? error_os(errno, "cannot write to " DEFINITIONS " in tracefs") : NULL;
}

printf_like(2, 3) static int command(int definitions, const char *format, ...)
{
	cleanup_free char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	line = xvasprintf(format, arguments);
	va_end(arguments);
	return write_all(definitions, line, strlen(line));
}

struct error *kprobe_event_open(struct kprobe_event *event, struct host *host)
{
	uint32_t token = 0;
	struct flock lock;
	struct error *error;

	if (getrandom(&token, sizeof(token), GRND_INSECURE) < 0)
		token = monotonic_ns();
	lock = lock_for(token);
	*event = (struct kprobe_event){ -1, -1, .text_start = kernel_symbol_address(host, NULL, "_text") };
	(void)snprintf(event->name, sizeof(event->name), GROUP "/path_%d_%" PRIu32, getpid(), token);
	error = open_definitions(host, &event->tracefs, &event->definitions);
	if (!error && fcntl(event->definitions, F_OFD_SETLK, &lock))
		return error_os(errno, "cannot lock " DEFINITIONS);
	return error ?: event->text_start ? NULL : error_new("kallsyms lacks _text");
}

int kprobe_event_add(struct kprobe_event *event, uint64_t address)
{
	/* Under one name, the kernel takes all bare addresses for the same probe. */
	int code = command(event->definitions, "p:%s _text+%" PRIu64 "\n", event->name, address - event->text_start);

	event->has_probes |= !code;
	return code;
}

struct error *kprobe_event_link(const struct kprobe_event *event, int program, int *link)
{
	cleanup_free char *path = xasprintf("events/%s/id", event->name);
	cleanup_buffer struct buffer id = { 0 };
	struct error *error = file_read_at(event->tracefs, path, &id);
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT };

	if (error)
		return error;
	attributes.config = strtoull(id.bytes, NULL, 10);
	return perf_event_link(&attributes, program, 0, link);
}

void kprobe_event_close(struct kprobe_event *event, const struct log *log)
{
	int code;

	if (!*event->name)
		return;
	code = event->has_probes ? command(event->definitions, "-:%s\n", event->name) : 0;
	if (code)
		log_notice(log, "the disarmed probes %s stay until the next run: %s", event->name, strerror(code));
	close_indirect(&event->definitions);
	close_indirect(&event->tracefs);
	*event->name = '\0';
}

static bool owner_is_gone(int definitions, const char *name)
{
	struct flock lock = lock_for(strtoul(strrchr(name, '_') + 1, NULL, 10));

	return !fcntl(definitions, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

void kprobe_events_sweep(struct host *host)
{
	cleanup_close int tracefs = -1;
	cleanup_close int definitions = -1;
	cleanup_buffer struct buffer text = { 0 };
	struct error *error =
		open_definitions(host, &tracefs, &definitions) ?: file_read_at(tracefs, DEFINITIONS, &text);
	const char *previous = "";
	char *rest = text.bytes;

	error_free(error);
	for (char *line; !error && (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");

		if (!starts_with(name, "p:" GROUP "/path_") || !strcmp(name, previous))
			continue;
		previous = name;
		if (owner_is_gone(definitions, name) && !command(definitions, "-:%s\n", name + 2))
			log_notice(host->log, "removed the probes that a killed run had left (%s)", name + 2);
	}
}
