/* What the static binary has in place of parts of its libraries. The linker takes these before any archive's. */
#include <dlfcn.h>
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
