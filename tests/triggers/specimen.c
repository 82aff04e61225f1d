/* specimen [ROUNDS]: calls each function of the rig's lbr-specimen module once per round. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int file = open("/sys/module/lbr_specimen/parameters/call", O_WRONLY);
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	prctl(PR_SET_NAME, "step-specimen");
	while (rounds-- > 0)
		if (write(file, "1", 1) != 1)
			return 1;
	return prctl(PR_SET_NAME, "specimen");
}
