/* specimen_path NAME:ARGUMENT...: calls path_NAME(ARGUMENT) in the rig's lbr-specimen module. */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int file = open("/sys/module/lbr_specimen/parameters/path", O_WRONLY);

	prctl(PR_SET_NAME, "step-path");
	for (int i = 1; i < argc; i++)
		if (write(file, argv[i], strlen(argv[i])) < 0)
			err(1, "%s", argv[i]);
	return prctl(PR_SET_NAME, "specimen_path");
}
