/* What the run-time systems of Go, C++ and the C library ask of the hooks on a user function. */
#pragma once

#include "match/match.h"

bool object_is_go(struct host *host, const struct user_object *object);
/* Whether it is Go code that passes arguments in registers, and so has its goroutine in one. */
bool function_is_go(struct host *host, const struct symbol *symbol);
/* Where a Go function has made sure of its stack. Up to there, it starts again after each growth. */
uint64_t go_entry(struct host *host, const struct symbol *symbol);

bool object_is_cpp(struct host *host, const struct user_object *object);
/* Adds the places where an exception that has left functions of the object comes to rest, if it is C++. */
void find_catch_sites(struct matches *matches, const struct user_object *object);
/* Adds a field for errno, if the function's result can ask for it and the way to it is known. */
void layout_errno(struct matches *matches, struct match *match);
