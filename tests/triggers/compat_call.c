/* A 32-bit getpid, whose number is that of the 64-bit writev, then a 32-bit close and the 64-bit one. */
#include <unistd.h>

#define GETPID_32 20
#define CLOSE_32 6

static long call32(long number, long argument)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(argument) : "r8", "r9", "r10", "r11", "memory");
	return number;
}

int main(void)
{
	return call32(GETPID_32, 0) != getpid() || call32(CLOSE_32, 777) != -9 || close(888) != -1;
}
