/* 1,000 reads of an eventfd that does not block: 900 find nothing. */
#include <sys/eventfd.h>

int main(void)
{
	int counter = eventfd(0, EFD_NONBLOCK), found = 0;
	eventfd_t value;

	for (int i = 0; i < 1000; i++) {
		if (i % 10 == 0)
			eventfd_write(counter, 1);
		found += eventfd_read(counter, &value) == 0;
	}
	return found != 100;
}
