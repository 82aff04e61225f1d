/* Runs the verb that the first word names, or trace. All that lbrtrace says on standard error is written here. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/text.h"
#include "base/wrap.h"
#include "cli/request_options.h"
#include "live/process/signals.h"

#define LARGE_BLOCK (1 << 20)

/* Standard error. It may end in a progress line that the next message overwrites. */
struct console {
	bool is_terminal, shows_progress;
};

/* The `write` of a log whose context is a console. */
static void console_write(void *context, enum log_level level, const char *message)
{
	struct console *console = context;
	cleanup_buffer struct buffer line = { 0 };
	size_t start;

	if (console->shows_progress)
		put_text(&line, "\r\033[K");
	console->shows_progress = level == LOG_PROGRESS && console->is_terminal && *message;
	start = line.size;
	put_text(&line, *message ? "lbrtrace: " : "");
	/* A name in it must not be able to start a line of its own. */
	put_safe(&line, message);
	if (console->shows_progress) {
		/* Results that come meanwhile then overwrite it. */
		put_char(&line, '\r');
	} else if (*message) {
		put_char(&line, '\n');
		wrap_lines(&line, start, console->is_terminal ? terminal_columns(STDERR_FILENO) : 0, 2);
	}
	if (write_all(STDERR_FILENO, line.bytes, line.size))
		console->shows_progress = false;
}

printf_like(2, 0) static int print_libbpf_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
	cleanup_free char *text = level == LIBBPF_WARN ? xvasprintf(format, arguments) : NULL;
	cleanup_buffer struct buffer lines = { 0 };

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (!*line)
			continue;
		put_text(&lines, starts_with(line, "libbpf: ") ? "" : "libbpf: ");
		put_safe(&lines, line);
		put_char(&lines, '\n');
	}
	return write_all(STDERR_FILENO, lines.bytes, lines.size);
}

static void show_libbpf_warnings(bool shown)
{
	libbpf_set_print(shown ? print_libbpf_warning : NULL);
}

static void print_error(const struct log *log, const struct error *error)
{
	cleanup_buffer struct buffer lines = { 0 };

	log_notice(log, "error: %s", error->message);
	if (error->excerpt)
		put_format(&lines, "%s\n", error->excerpt);
	if (error->fix) {
		size_t start = lines.size;

		put_text(&lines, "  ");
		put_safe(&lines, error->fix);
		put_char(&lines, '\n');
		wrap_lines(&lines, start, terminal_columns(STDERR_FILENO), 2);
	}
	(void)fputs(buffer_text(&lines), stderr);
}

struct verb {
	const char *name;
	struct error *(*run)(struct invocation *invocation);
	const char *summary;
};

static struct error *help_main(struct invocation *invocation);

static const struct verb verbs[] = {
	{ "why", why_main, "from a failing command or process to the line that decided" },
	{ "trace", trace_main, "print each call, with the branches that it took (the default)" },
	{ "stat", stat_main, "counts and latency histograms, kept in the kernel" },
	{ "record", record_main, "save events, or every branch, to a file" },
	{ "report", report_main, "read a recording or a perf.data; needs no root" },
	{ "list", list_main, "what can be traced, with prototypes or fields" },
	{ "lbr", lbr_main, "switch the Last Branch Record on or off, filter it, dump it" },
	{ "doctor", doctor_main, "what works on this machine, and how to fix the rest" },
	{ "help", help_main, "the options of a verb, as in 'lbrtrace help stat'" },
};

static const struct verb *find_verb(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		if (text_equal(name, verbs[i].name))
			return &verbs[i];
	return NULL;
}

static struct error *unknown_verb(const char *word)
{
	struct error *error = error_usage("'%s' is not a verb", word);
	struct nearest nearest = { .wanted = word };

	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		nearest_offer(&nearest, verbs[i].name);
	if (nearest.count)
		return error_fix(error, "did you mean %s?", nearest.names[0]);
	return error_fix(error, "to trace a kernel function of that name, use -k %s; see 'lbrtrace --help'", word);
}

static void offer_verbs(struct completion *completion)
{
	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		offer(completion, verbs[i].name, verbs[i].summary);
}

static const char *first_word(struct invocation *invocation)
{
	struct arena *arena = &invocation->arena;

	return pasted_punctuation(pasted_line_end(invocation->arguments[0] ?: "", arena), arena);
}

static struct error *print_version(void)
{
	struct output output = output_standard();

	put_text(&output.buffer, "lbrtrace " LBRTRACE_VERSION "\n");
	return output_finish(&output);
}

static struct error *print_overview(void)
{
	const struct option_group groups[] = { { TARGETS_TITLE, target_options, NULL }, { 0 } };
	cleanup_buffer struct buffer usage = { 0 };
	struct syntax syntax = {
		.explained = "kfunc|syscall|tracepoint|prog|uprobe",
		.mentioned = "usdt|raw-tracepoint|lsm|xdp|tc|load",
		.examples = "  lbrtrace why -- ./program\n"
			    "  lbrtrace -k do_mprotect_pkey --errors --why -- ./program\n",
		.groups = groups,
	};

	put_text(&usage, "lbrtrace [VERB] TARGET... [OPTION...] [-- COMMAND...] | --version\n"
			 "Shows the branches that a call took, down to the `if` that decided it.\n"
			 "Verbs:");
	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		put_format(&usage, "\n  %-8s%s", verbs[i].name, verbs[i].summary);
	syntax.usage = buffer_text(&usage);
	return options_help(&syntax, false);
}

static struct error *help_main(struct invocation *invocation)
{
	static char *help_flag[] = { "--help", NULL };
	const char *name = first_word(invocation);
	const struct verb *verb = find_verb(name);

	if (invocation->completion) {
		if (!*name)
			offer_verbs(invocation->completion);
		return NULL;
	}
	if (!*name || *name == '-' || (verb && verb->run == help_main))
		return print_overview();
	if (!verb)
		return error_fix(unknown_verb(name), "'lbrtrace help' lists them");
	invocation->arguments =
		text_equal(invocation->arguments[1], "--help-all") ? invocation->arguments + 1 : help_flag;
	return verb->run(invocation);
}

static struct error *run_named_verb(struct invocation *invocation)
{
	const char *first = first_word(invocation);
	const struct verb *verb = find_verb(first);

	if (!*first || *first == '-')
		return trace_main(invocation);
	if (!verb)
		return unknown_verb(first);
	invocation->arguments++;
	return verb->run(invocation);
}

/* The verb parses the words before the last as usual, and then answers instead of running. */
static struct error *complete(struct invocation *invocation)
{
	cleanup(completion_free) struct completion completion = { 0 };
	char **last = ++invocation->arguments;

	while (last[0] && last[1])
		last++;
	completion.word = completion.rest = *last ?: "";
	*last = NULL;
	/* A key press must not wait for a download, nor print a warning. */
	unsetenv("DEBUGINFOD_URLS");
	show_libbpf_warnings(false);
	if (last == invocation->arguments) {
		offer_verbs(&completion);
		if (*completion.word == '-')
			offer(&completion, "--version", "print the version");
	}
	invocation->completion = &completion;
	if (*invocation->arguments || *completion.word == '-')
		error_free(run_named_verb(invocation));
	invocation->completion = NULL;
	return completion_print(&completion);
}

/* Runs the verb that it names, or trace. */
static struct error *run_verb(struct invocation *invocation)
{
	const char *first = first_word(invocation);

	if (text_equal(first, "--version") || text_equal(first, "-version"))
		return print_version();
	if (text_equal(first, "--help") || text_equal(first, "-h"))
		return print_overview();
	return text_equal(first, "__complete") ? complete(invocation) : run_named_verb(invocation);
}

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

	/* Or else the first large block that is freed makes malloc() keep all later ones. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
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
