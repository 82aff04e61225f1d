#include "host/kernel/types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "host/bpf/calls.h"
#include "host/kernel/builds.h"
#include "host/kernel/lines.h"

/* Longer than any name that the kernel gives a module. */
#define MODULE_NAME_ROOM 64
#define SYSFS_FOLDER "/sys/kernel/btf"

struct module_types {
	char name[MODULE_NAME_ROOM];
	struct type_library *library; /* NULL until needed */
	int fd;			      /* -1 until needed */
};

struct kernel_types {
	struct type_library *vmlinux;
	const char *origin;
	char *substitute; /* the path of `substitute_fd`, or NULL */
	int substitute_fd;
	vec(struct module_types) modules;
};

static struct kernel_types *types_of(struct host *host)
{
	if (!host->types)
		host->types = xcalloc(1, sizeof(*host->types));
	return host->types;
}

/* Valid until the next call. */
static struct module_types *module_slot(struct host *host, const char *name)
{
	struct kernel_types *types = types_of(host);
	struct module_types wanted = { .fd = -1 };

	for (size_t i = 0; name[i] && i + 1 < sizeof(wanted.name); i++)
		wanted.name[i] = (char)(name[i] == '-' ? '_' : name[i]);
	vec_each (module, &types->modules) {
		if (text_equal(module->name, wanted.name))
			return module;
	}
	return vec_push(&types->modules, wanted);
}

static bool exists_in(const struct host *host, const char *folder, const char *name)
{
	cleanup_free char *path = host_path(host, "%s/%s", folder, name);

	return !access(path, F_OK);
}

static struct error *explain_absence(const struct host *host, const char *module, struct error *error)
{
	if (!exists_in(host, "/sys", "kernel"))
		return error_fix(error, "mount sysfs: mount -t sysfs sysfs /sys");
	if (!module)
		return error_fix(error,
				 "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y; if this one is, make " SYSFS_FOLDER
				 " visible, run lbrtrace with sudo, or give --vmlinux FILE");
	if (!exists_in(host, "/sys/module", module))
		return error_fix(error, "the module is not loaded; check its name with lsmod, or run: modprobe %s",
				 module);
	if (host->types->substitute)
		return error_fix(error, "make " SYSFS_FOLDER " visible, or run lbrtrace with sudo");
	return error_fix(error, "build the module with CONFIG_DEBUG_INFO_BTF_MODULES=y; if it is built into the "
				"kernel, leave out its name");
}

static bool is_btf_of(int fd, const char *object)
{
	char name[MODULE_NAME_ROOM] = "";
	struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };

	return !read_bpf_info(fd, &info) && info.kernel_btf && text_equal(name, object);
}

/* The kernel's id for the BTF of "vmlinux" or a module, or a negative errno. Needs CAP_SYS_ADMIN. */
static int find_btf_id(const char *object)
{
	uint32_t id = 0;
	int status;

	while (!(status = bpf_btf_get_next_id(id, &id))) {
		cleanup_close int fd = bpf_btf_get_fd_by_id(id);

		/* An object may go away between the two calls. */
		if (fd < 0 && fd != -ENOENT)
			return fd;
		if (fd >= 0 && is_btf_of(fd, object))
			return (int)id;
	}
	return status;
}

static struct btf *ask_kernel(const struct host *host, const char *object, struct btf *base)
{
	int id = *host->root ? -ENOENT : find_btf_id(object);

	return id < 0 ? NULL : btf__load_from_kernel_by_id_split(id, base);
}

/* The ids in another build's BTF would name other functions, so the build ID must be there to be checked. */
static struct btf *read_vmlinux(struct host *host, const char **path)
{
	struct error *error;

	if (!*kernel_build(host, NULL)->id.hex)
		return NULL;
	error = kernel_debug_file(host, NULL, path);
	error_free(error);
	return error ? NULL : btf__parse_elf(*path, NULL);
}

static bool write_substitute(struct kernel_types *types, const struct btf *btf)
{
	cleanup_close int fd = memfd_create("btf", MFD_CLOEXEC);
	uint32_t size = 0;
	const void *bytes = btf__raw_data(btf, &size);

	if (fd < 0 || !bytes || write_all(fd, bytes, size))
		return false;
	types->substitute = xasprintf("/proc/self/fd/%d", fd);
	types->substitute_fd = take_fd(&fd);
	return true;
}

/* A container may hide the folder of a kernel that does have BTF. */
static struct btf *find_vmlinux_types_elsewhere(struct host *host)
{
	const char *origin = "the bpf system call";
	struct btf *btf = ask_kernel(host, "vmlinux", NULL) ?: read_vmlinux(host, &origin);

	if (!btf || !write_substitute(host->types, btf)) {
		btf__free(btf);
		return NULL;
	}
	host->types->origin = origin;
	log_notice(host->log, "cannot read " SYSFS_FOLDER ", so the kernel's types come from %s", origin);
	return btf;
}

static struct error *read_types(struct host *host, const char *module, struct type_library *base,
				struct type_library **library)
{
	cleanup_free char *path = host_path(host, SYSFS_FOLDER "/%s", module ? module : "vmlinux");
	struct btf *base_btf = base ? (struct btf *)type_library_btf(base) : NULL;
	struct btf *btf = btf__parse_raw_split(path, base_btf);
	int code = errno;
	struct error *error;

	if (btf && !module)
		host->types->origin = SYSFS_FOLDER;
	if (!btf && module && host->types->substitute)
		btf = ask_kernel(host, module, base_btf);
	if (!btf && !module && exists_in(host, "/sys", "kernel"))
		btf = find_vmlinux_types_elsewhere(host);
	if (btf) {
		*library = type_library_new(btf, base);
		return NULL;
	}
	error = error_os(code, "cannot read the BTF of %s%s from %s", module ? "module " : "the kernel",
			 module ? module : "", path);
	if (code == ENOENT)
		return explain_absence(host, module, error);
	if (code == EACCES || code == EPERM)
		return error_fix(error, "run lbrtrace with sudo");
	return error_fix(error, "the file is damaged, or too new for this libbpf; upgrade libbpf");
}

static bool is_vmlinux(const char *module)
{
	return !module || text_equal(module, "vmlinux");
}

struct error *kernel_types(struct host *host, const char *module, struct type_library **library)
{
	struct kernel_types *types = types_of(host);
	struct error *error = types->vmlinux ? NULL : read_types(host, NULL, NULL, &types->vmlinux);
	struct module_types *slot;

	if (error || is_vmlinux(module)) {
		*library = types->vmlinux;
		return error;
	}
	slot = module_slot(host, module);
	if (!slot->library)
		error = read_types(host, slot->name, types->vmlinux, &slot->library);
	*library = slot->library;
	return error;
}

struct type_library *kernel_types_in_sysfs(struct host *host)
{
	struct kernel_types *types = types_of(host);
	cleanup_free char *path = host_path(host, SYSFS_FOLDER "/vmlinux");
	struct btf *btf = types->vmlinux ? NULL : btf__parse_raw(path);

	if (btf) {
		types->vmlinux = type_library_new(btf, NULL);
		types->origin = SYSFS_FOLDER;
	}
	return types->vmlinux;
}

const struct type *kernel_type(struct host *host, const char *name)
{
	struct type_library *library;

	error_free(kernel_types(host, NULL, &library));
	return library ? type_library_find(library, name) : NULL;
}

static struct error *open_module_btf(struct host *host, struct module_types *module)
{
	int id = find_btf_id(module->name), fd = id < 0 ? id : bpf_btf_get_fd_by_id(id);

	if (fd >= 0) {
		module->fd = fd;
		return NULL;
	}
	if (fd == -ENOENT)
		return explain_absence(host, module->name,
				       error_new("the kernel holds no BTF for module %s", module->name));
	return error_os(-fd, "cannot look for the BTF of module %s", module->name);
}

const char *kernel_types_origin(const struct host *host)
{
	return host->types ? host->types->origin : NULL;
}

const char *kernel_types_substitute(const struct host *host)
{
	return host->types ? host->types->substitute : NULL;
}

struct error *kernel_types_fd(struct host *host, const char *module, int *fd)
{
	struct module_types *slot;
	struct error *error;

	/* To the kernel, 0 means vmlinux. */
	*fd = 0;
	if (is_vmlinux(module))
		return NULL;
	slot = module_slot(host, module);
	error = slot->fd < 0 ? open_module_btf(host, slot) : NULL;
	*fd = slot->fd;
	return error;
}

void kernel_types_close(struct kernel_types *types)
{
	if (!types)
		return;
	vec_each (module, &types->modules) {
		type_library_free(module->library);
		close_indirect(&module->fd);
	}
	vec_free(&types->modules);
	type_library_free(types->vmlinux);
	if (types->substitute)
		close(types->substitute_fd);
	free(types->substitute);
	free(types);
}
