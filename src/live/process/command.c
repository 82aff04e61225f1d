#include "live/process/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "live/process/signals.h"

#define WAIT_STEP_MS 100
#define QUIET_WAIT_STEPS 5

static struct rlimit inherited_descriptor_limit;

void raise_descriptor_limit(void)
{
	struct rlimit *limit = &inherited_descriptor_limit;

	if (!limit->rlim_max && !getrlimit(RLIMIT_NOFILE, limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit->rlim_max, limit->rlim_max });
}

/* 0 or an errno value. */
static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	return access(path, X_OK) ? errno : 0;
}

struct error *command_find(struct command *command, char **arguments)
{
	const char *name = arguments[0], *folders = getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin";

	*command = (struct command){ .arguments = arguments };
	if (strchr(name, '/')) {
		int code = check_program(name);

		command->path = xstrdup(name);
		return code ? error_os(code, "cannot run %s", name) : NULL;
	}
	for (const char *folder = folders, *end = folders; *end; folder = end + 1) {
		cleanup_free char *path = NULL;

		end = strchrnul(folder, ':');
		path = xasprintf("%.*s%s%s", (int)(end - folder), folder, end > folder ? "/" : "./", name);
		if (!check_program(path)) {
			command->path = take(path);
			return NULL;
		}
	}
	return error_fix(error_new("cannot run %s: it is not on the PATH", name),
			 check_program(name) ? "check the name, or give its path"
					     : "write ./%s for the one in this folder",
			 name);
}

__attribute__((noreturn)) static void become(const struct command *command, volatile uint32_t *armed, int failure_pipe)
{
	int code;

	if (inherited_descriptor_limit.rlim_max)
		setrlimit(RLIMIT_NOFILE, &inherited_descriptor_limit);
	if (command->is_repeated)
		for (int null = open("/dev/null", O_RDWR | O_CLOEXEC), stream = 0; stream <= STDERR_FILENO; stream++)
			dup2(null, stream);
	prctl(PR_SET_NAME, strrchr(command->path, '/') + 1);
	*armed = 1;
	execvp(command->path, command->arguments);
	code = errno;
	*armed = 0;
	_exit(write_all(failure_pipe, &code, sizeof(code)) ? 126 : 127);
}

struct error *command_start(struct command *command, volatile uint32_t *armed)
{
	int ends[2], code = 0;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return error_os(errno, "cannot run %s", command->path);
	pid = fork();
	if (!pid)
		become(command, armed, ends[1]);
	code = pid < 0 ? errno : 0;
	close(ends[1]);
	if (pid > 0 && TEMP_FAILURE_RETRY(read(ends[0], &code, sizeof(code))) > 0)
		waitpid(pid, NULL, 0);
	close(ends[0]);
	/* The file itself was found a moment ago. */
	if (code == ENOENT && !check_program(command->path))
		return error_fix(error_new("cannot run %s: its interpreter is missing", command->path),
				 "check its #! line, or its loader with ldd");
	if (code)
		return error_os(code, "cannot run %s", command->path);
	command->pid = pid;
	return NULL;
}

bool command_has_ended(const struct command *command)
{
	siginfo_t info = { 0 };

	return !waitid(P_PID, command->pid, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid;
}

int command_wait(struct command *command, const struct log *log)
{
	bool passed_on = false;
	int status = 0;

	for (unsigned int step = 0; !waitpid(command->pid, &status, WNOHANG); step++) {
		if (stop_is_urgent()) {
			log_notice(log, "leaving %s (pid %d) running", command->arguments[0], command->pid);
			return 128 + stop_signal();
		}
		if (stop_signal() && !passed_on && !stop_signal_from_terminal())
			passed_on = !kill(command->pid, stop_signal());
		if (step == QUIET_WAIT_STEPS)
			log_notice(log, "no longer tracing; waiting for %s (pid %d) to end", command->arguments[0],
				   command->pid);
		poll(NULL, 0, WAIT_STEP_MS);
	}
	command->pid = 0;
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	if (WTERMSIG(status) != stop_signal() && WTERMSIG(status) != SIGPIPE)
		log_notice(log, "%s was ended by a signal: %s", command->arguments[0], strsignal(WTERMSIG(status)));
	return 128 + WTERMSIG(status);
}

void command_free(struct command *command)
{
	free(take(command->path));
}
