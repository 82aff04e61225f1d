/* A BPF object file of the user's. libbpf trusts what it reads, and a damaged file can crash or stall it. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

/* What to do with the object once it is open. It runs twice, and must leave nothing outside its process. */
struct bpf_file_use {
	struct error *(*run)(void *context, const char *path, struct bpf_object *object);
	void *context;
};

/* Checks, opens and uses the file: first in a child process, and here only if all went well there. */
must_check struct error *bpf_file_open(const char *path, struct bpf_file_use use, struct bpf_object **object);
