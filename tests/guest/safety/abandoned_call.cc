// An exception leaves outer(), and then the function that it would have jumped to returns at the same depth.
extern "C" {
__attribute__((noipa)) void check(int value)
{
	if (value)
		throw value;
}
__attribute__((noipa)) int shared(int value)
{
	return value + 100;
}
__attribute__((noipa)) int outer(int value)
{
	check(value);
	return shared(value);
}
}

int main()
{
	try {
		outer(1);
	} catch (int) {
	}
	return shared(7) + outer(0) != 207;
}
