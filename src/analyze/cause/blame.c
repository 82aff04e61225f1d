#include "analyze/cause/blame.h"

#include <ctype.h>
#include <errno.h>

#include "base/table.h"
#include "base/text.h"
#include "type/errno.h"

enum weight {
	WEIGHT_PLAIN = 1,
	WEIGHT_ERRNO_TOLD = 4,
	WEIGHT_ARGUMENT_TOLD = 3,
	WEIGHT_REQUEST = 1, /* nobody probes with netlink or io_uring as freely as with files */
	WEIGHT_ROUTINE = -3,
	WEIGHT_SEARCH = -2,
};

/* The kernel's own numbers for a call that a signal has interrupted. */
#define RESTART_FIRST 512
#define RESTART_LAST 516

bool failure_is_routine(const struct failure *failure)
{
	int code = failure->code;

	return code == EAGAIN || code == EINTR || code == ETIMEDOUT || code == EINPROGRESS || code == ECHILD ||
	       code == ENOTTY || code == ESPIPE || code == ENODATA || (code >= RESTART_FIRST && code <= RESTART_LAST) ||
	       (code == EINVAL && starts_with(failure->probe->name, "readlink"));
}

static bool continues_name(char letter)
{
	return letter && (isalnum((unsigned char)letter) || strchr("_-/", letter));
}

static bool mentions(const char *text, const char *words)
{
	for (const char *at = text; words && *words && (at = strcasestr(at, words)); at++)
		if ((at == text || at[-1] == '/' || !continues_name(at[-1])) && !continues_name(at[strlen(words)]))
			return true;
	return false;
}

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

uint64_t failure_file_name(const struct failure *failure)
{
	for (size_t i = 0; i < failure->probe->field_count; i++) {
		cleanup_free char *text = field_text(&failure->probe->fields[i], failure->payload);

		if (strchr(text, '/'))
			return hash_string(last_component(text));
	}
	return 0;
}

static bool names_argument(const struct failure *failure, const char *complaints)
{
	for (size_t i = 0; i < failure->probe->field_count; i++) {
		cleanup_free char *text = field_text(&failure->probe->fields[i], failure->payload);

		if (mentions(complaints, text) || mentions(complaints, last_component(text)))
			return true;
	}
	return false;
}

bool failure_looks_for_file(const struct failure *failure)
{
	return failure->code == ENOENT && failure_file_name(failure);
}

/*
 * A program that gets this and tries nothing more has given up, as when fork() meets a limit. The C library gets it
 * for its locks and its random numbers, and carries on.
 */
static bool may_be_final(const struct failure *failure)
{
	return (failure->code == EAGAIN || failure->code == ETIMEDOUT || failure->code == ENODATA ||
		failure->code == ESPIPE) &&
	       !starts_with(failure->probe->name, "futex") && !text_equal(failure->probe->name, "getrandom");
}

struct blame blame_weigh(const struct failure *failure, const char *complaints, struct circumstances around)
{
	bool errno_is_told = mentions(complaints, strerror(failure->code)) ||
			     mentions(complaints, errno_name(failure->code)) || mentions(complaints, failure->message);
	bool argument_is_told = !around.names_writer && names_argument(failure, complaints);
	bool looks_for_file = failure_looks_for_file(failure);
	bool is_routine = failure_is_routine(failure) && !(around.is_last && may_be_final(failure));
	int weight = WEIGHT_PLAIN;

	weight += errno_is_told ? WEIGHT_ERRNO_TOLD : 0;
	weight += argument_is_told ? WEIGHT_ARGUMENT_TOLD : 0;
	weight += failure->role != ROLE_FAILED_CALL ? WEIGHT_REQUEST : 0;
	weight += (looks_for_file && !argument_is_told) || is_routine ? WEIGHT_ROUTINE : 0;
	weight += looks_for_file && around.is_search ? WEIGHT_SEARCH : 0;
	return (struct blame){ weight, errno_is_told || argument_is_told };
}
