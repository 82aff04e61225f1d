#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/console.h"
#include "cli/verbs.h"
#include "live/process/signals.h"

static bool asks_for_verbose(char **arguments)
{
	for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
		if (!strcmp(*arguments, "-v") || !strcmp(*arguments, "--verbose"))
			return true;
	return false;
}

/* A handler, unlike SIG_IGN, is not inherited by a traced command. */
static void let_the_write_fail(int signal_number)
{
	(void)signal_number;
}

/* ELF files are mapped, and anyone who may write to one can take its pages away. */
static void tell_of_lost_page(int signal_number)
{
	static const char message[] =
		"lbrtrace: error: a file was cut short, or its disk failed, while it was in use\n";

	(void)signal_number;
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_FAILURE);
}

/* Else a file or a BPF map would get a closed stream's number, and results would be written to it. */
static void occupy_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close_indirect(&fd);
}

static int conclude(struct invocation *invocation, const struct error *error)
{
	/* A reader that has had enough, such as head, is no failure. */
	bool failed = error && error->code != EPIPE;
	int status = invocation->status;

	if (failed)
		print_error(&invocation->log, error);
	if (invocation->child.pid)
		status = command_wait(&invocation->child, &invocation->log);
	if (!failed)
		return status;
	if (error->code == EINTR && stop_signal())
		return 128 + stop_signal();
	return error->usage ? 2 : 1;
}

int main(int argc, char **argv)
{
	struct console console = { .is_terminal = isatty(STDERR_FILENO) };
	struct invocation invocation = { .arguments = argv + (argc > 0), .log = { console_write, &console, false } };
	struct error *error;

	occupy_closed_streams();
	(void)signal(SIGPIPE, let_the_write_fail);
	(void)signal(SIGXFSZ, let_the_write_fail);
	(void)signal(SIGBUS, tell_of_lost_page);
	show_libbpf_warnings(asks_for_verbose(invocation.arguments));
	error = run_verb(&invocation);
	invocation.status = conclude(&invocation, error);
	command_free(&invocation.child);
	error_free(error);
	vec_free(&invocation.operands);
	arena_free(&invocation.arena);
	return invocation.status;
}
