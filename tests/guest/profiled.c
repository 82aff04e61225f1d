/* Takes branches whose counts can be read off its source. */
#include <stdio.h>

volatile int sink;

__attribute__((noinline)) void rare(int i)
{
	sink += i;
}

__attribute__((noinline)) void work(int turns)
{
	for (int i = 0; i < turns; i++) {
		if (i % 4 == 0)
			rare(i);
		sink++;
	}
	if (turns < 0)
		puts("never");
}

int main(void)
{
	for (int i = 0; i < 10; i++)
		work(100);
	return 0;
}
