#include "live/process/signals.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"

/* timeout(1) and sudo can deliver one signal twice. */
#define REPEAT_GAP_NS (250 * NS_PER_MS)

/* A signal handler can reach nothing but globals. */
static volatile sig_atomic_t last_signal, is_urgent, from_terminal, watched_child;
static volatile uint64_t first_signal_ns;
static volatile uint32_t *volatile armed_flag;
static const int *volatile perf_events;
static volatile size_t perf_event_count;

static void disarm(int signal_number)
{
	int saved_errno = errno;

	(void)signal_number;
	if (armed_flag)
		*armed_flag = 0;
	for (size_t i = 0; i < perf_event_count; i++)
		ioctl(perf_events[i], PERF_EVENT_IOC_DISABLE, 0);
	errno = saved_errno;
}

static void on_stop(int signal_number, siginfo_t *info, void *context);

static void handle_stop_signals(int flags)
{
	struct sigaction action = { .sa_sigaction = on_stop, .sa_flags = SA_SIGINFO | flags }, hangup;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

static void on_stop(int signal_number, siginfo_t *info, void *context)
{
	(void)context;
	disarm(signal_number);
	if (!last_signal) {
		first_signal_ns = monotonic_ns();
	} else if (monotonic_ns() - first_signal_ns > REPEAT_GAP_NS) {
		is_urgent = true;
		stop_waiting_for_readers();
	}
	last_signal = signal_number;
	from_terminal = info->si_code == SI_KERNEL && signal_number == SIGINT;
	/* The next one has to interrupt a blocked write. */
	handle_stop_signals(0);
}

static void on_child(int signal_number)
{
	int saved_errno = errno;
	siginfo_t info = { 0 };

	if (watched_child && !waitid(P_PID, watched_child, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid)
		disarm(signal_number);
	errno = saved_errno;
}

void signals_admit(void)
{
	static const int needed[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM };
	sigset_t set;

	/* A shell starts background jobs with SIGINT ignored, and scripts still expect it to stop a tracer. */
	(void)signal(SIGINT, SIG_DFL);
	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(needed); i++)
		sigaddset(&set, needed[i]);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void signals_catch(void)
{
	handle_stop_signals(SA_RESTART);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = on_child, .sa_flags = SA_RESTART }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = disarm, .sa_flags = SA_RESTART }, NULL);
}

int stop_signal(void)
{
	return last_signal;
}

bool stop_is_urgent(void)
{
	return is_urgent;
}

struct error *check_not_stopped(const char *activity)
{
	struct error *error = last_signal ? error_new("interrupted while %s; nothing was traced", activity) : NULL;

	if (error)
		error->code = EINTR;
	return error;
}

bool stop_signal_from_terminal(void)
{
	return from_terminal;
}

static void set_alarm(uint64_t nanoseconds)
{
	uint64_t microseconds = (nanoseconds + 999) / 1000;
	struct itimerval timer = { .it_value = { (time_t)(microseconds / 1000000), (long)(microseconds % 1000000) } };

	setitimer(ITIMER_REAL, &timer, NULL);
}

void signals_disarm(volatile uint32_t *armed, pid_t child, uint64_t duration_ns)
{
	armed_flag = armed;
	watched_child = child;
	set_alarm(duration_ns);
	/* Either may have come just before. */
	if (last_signal)
		disarm(last_signal);
	on_child(SIGCHLD);
}

void signals_disable(const int *events, size_t count)
{
	perf_events = events;
	perf_event_count = count;
}

bool run_cannot_wait(void)
{
	return last_signal || (armed_flag && *armed_flag);
}

void signals_forget(void)
{
	perf_event_count = 0;
	armed_flag = NULL;
	set_alarm(0);
}
