/* Fails in three ways of C, and passes USDT probes. One of those is passed only while its semaphore is raised. */
#define _SDT_HAS_SEMAPHORES 1
#include <fcntl.h>
#include <stddef.h>
#include <sys/sdt.h>

int check_limit(int size);

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;
volatile long sink;

__attribute__((noipa)) int submit(int size)
{
	if (check_limit(size) == -1)
		return -1;
	sink = size;
	return 0;
}

__attribute__((noipa)) int load(const char *path)
{
	int file = open(path, O_RDONLY);

	sink = file;
	return file;
}

__attribute__((noipa)) const char *label(int kind)
{
	if (kind > 3) /* decides: kind */
		return NULL;
	sink = kind;
	return "known";
}

int main(int argc, char **argv)
{
	volatile short price = -25;

	if (shop_sale_semaphore)
		STAP_PROBE4(shop, sale, argc, price, 7, argv[0]);
	sink = (long)label(9) + load("/nonexistent") + check_limit(9);
	return submit(500) < 0;
}
