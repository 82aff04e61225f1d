/*
 * The signals that end a run. Their handlers disarm the hooks at once, even while lbrtrace is blocked writing,
 * so that what is counted ends where the user ended it.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

/* Undoes what a parent has ignored or blocked. Until they are caught, the signals simply kill. */
void signals_admit(void);
/* Catches SIGINT, SIGTERM and SIGHUP, the last unless nohup has it ignored. */
void signals_catch(void);
/* The last of those that came, or 0. */
int stop_signal(void);
/* Whether one has come again: the user will not wait for a backlog, a reader or the command. */
bool stop_is_urgent(void);
/* For the time before tracing begins. The error's code is EINTR. */
must_check struct error *check_not_stopped(const char *activity);
/* Whether it came from the terminal, which then sent it to a traced command too. */
bool stop_signal_from_terminal(void);

/* From now on a stop signal, the end of `child` (0 for none) or of `duration_ns` (0 for none) clears `*armed`. */
void signals_disarm(volatile uint32_t *armed, pid_t child, uint64_t duration_ns);
/* From now on whatever clears `*armed` also switches these perf events off. */
void signals_disable(const int *events, size_t count);
/* Whether that flag is set or a stop signal has come: either way, this is no time to wait for anything else. */
bool run_cannot_wait(void);
/* Call before `armed` is unmapped. */
void signals_forget(void);
