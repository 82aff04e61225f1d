/* The command after "--". */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct command {
	char **arguments;
	char *path;
	bool is_repeated; /* so it gets no input, and its output is dropped */
	pid_t pid;	  /* 0 unless it has started and has not been waited for */
};

/* Looks for the program, so that a wrong name fails before anything attaches. */
must_check struct error *command_find(struct command *command, char **arguments);
/* The child sets `*armed` as its last act before exec, so that nothing of lbrtrace's own is traced. */
must_check struct error *command_start(struct command *command, volatile uint32_t *armed);
/* Whether command_wait() would return at once. */
bool command_has_ended(const struct command *command);
/* Waits for its end, passing on a stop signal, and gives the status that a shell would. A second signal gives up. */
int command_wait(struct command *command, const struct log *log);
void command_free(struct command *command);

/* Thousands of probes take thousands of descriptors. A command gets the old limit back. */
void raise_descriptor_limit(void);
