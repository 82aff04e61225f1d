/*
 * Any bytes as a BPF object: an error, or an object that libbpf links. No kernel sees it. What goes wrong inside libbpf
 * must stay in the child process, and only what this process does counts as a finding.
 */
#include <assert.h>
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "host/bpf/object_file.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void silence_child(void)
{
	__sanitizer_set_death_callback(NULL);
	close(STDERR_FILENO);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	(void)count;
	(void)arguments;
	libbpf_set_print(NULL);
	return pthread_atfork(NULL, NULL, silence_child);
}

/* With a loader to generate, libbpf writes down the system calls that it would make. */
static struct error *link_object(void *options, const char *path, struct bpf_object *object)
{
	return bpf_object__gen_loader(object, options) || bpf_object__load(object) ? error_new("cannot link %s", path)
										   : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	LIBBPF_OPTS(gen_loader_opts, options);
	cleanup_close int fd = memfd_create("object", MFD_CLOEXEC);
	cleanup_free char *path = xasprintf("/proc/self/fd/%d", fd);
	struct bpf_object *object = NULL;
	struct error *error;

	if (write_all(fd, bytes, size))
		abort();
	error = bpf_file_open(path, (struct bpf_file_use){ link_object, &options }, &object);
	assert(error ? !object && strstr(error->message, path) : object != NULL);
	error_free(error);
	bpf_object__close(object);
	return 0;
}
