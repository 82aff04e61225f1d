/* Leaves descriptors whose closing is slow to a child process, so that the user gets the prompt back. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

/*
 * Returns as fork() does. The child has a session of its own, the only copies of `moved`, a copy of `shared` unless
 * that is -1, and nothing else open. In the parent, `moved` is then empty.
 */
pid_t hand_over(fd_vec *moved, int shared);
