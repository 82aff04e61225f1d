/* Asks an unbound loop device for its status, which lo_ioctl() in loop.ko refuses with ENXIO. */
#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

int main(void)
{
	struct loop_info64 status;
	int device = open("/dev/loop0", O_RDONLY);

	if (device < 0)
		return 1;
	prctl(PR_SET_NAME, "step-loop");
	ioctl(device, LOOP_GET_STATUS64, &status);
	return prctl(PR_SET_NAME, "loop_status");
}
