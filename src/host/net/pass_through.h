/* A program that lets every packet go on, to be traced at a hook that has no other. */
#pragma once

#include "host/net/interfaces.h"

struct pass_through {
	struct interface interface;
	enum packet_hook hook;
	int program; /* a descriptor */
	uint32_t id;
};

/* Sets the program and its id. Attaches nothing. */
must_check struct error *pass_through_load(struct pass_through *pass);
bool is_pass_through(const char *program_name);
