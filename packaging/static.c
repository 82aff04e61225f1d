/* What the static binary has in place of parts of its libraries. The linker takes these before any archive's. */
#include <dlfcn.h>
#include <search.h>
#include <stddef.h>

/* A library of this machine would bring a second libc into the process, and crash it unless the versions match. */
void *dlopen(const char *file, int mode)
{
	(void)file;
	(void)mode;
	return NULL;
}

char *dlerror(void)
{
	return "this lbrtrace is the static binary, which loads no libraries";
}

/* libpcap's capture of D-Bus messages, which would link libdbus and libsystemd. lbrtrace only compiles filters. */
void *dbus_create(const char *device, char *complaint, int *is_ours);
int dbus_findalldevs(void *devices, char *complaint);

void *dbus_create(const char *device, char *complaint, int *is_ours)
{
	(void)device;
	(void)complaint;
	*is_ours = 0;
	return NULL;
}

int dbus_findalldevs(void *devices, char *complaint)
{
	(void)devices;
	(void)complaint;
	return 0;
}

/*
 * Debian 13's archives of elfutils call these wrappers of <search.h> and do not hold them. A tree starts with its
 * root; the lock after it is only for threads. They are weak, to give way to archives that are whole.
 */
typedef int comparison(const void *a, const void *b);

__attribute__((weak)) void eu_search_tree_init(void **root);
__attribute__((weak)) void eu_search_tree_fini(void **root, void (*free_node)(void *node));
__attribute__((weak)) void *eu_tsearch(const void *key, void **root, comparison *compare);
__attribute__((weak)) void *eu_tfind(const void *key, void **root, comparison *compare);
__attribute__((weak)) void *eu_tdelete(const void *key, void **root, comparison *compare);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *node))
{
	tdestroy(*root, free_node);
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, comparison *compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, comparison *compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison *compare)
{
	return tdelete(key, root, compare);
}
