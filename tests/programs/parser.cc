/* parser WORD [uncaught]: C++ functions that refuse a word, by a result or by an exception. */
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

#define APART __attribute__((noipa))

namespace app
{
APART long count(std::string_view text, int more)
{
	return text.size() + more;
}

APART long count(long number)
{
	return number;
}

template <class T> APART T twice(T value)
{
	return value + value;
}

struct Parser {
	size_t max = 8;

	APART bool valid(const std::string &word)
	{
		if (word.size() > max) /* decides: long */
			return false;
		return std::puts("valid") >= 0;
	}

	APART int parse(const std::string &word)
	{
		if (word[0] == '#') /* decides: comment */
			throw std::invalid_argument("bad");
		if (word.size() > 4) /* decides: size */
			throw std::invalid_argument("bad");
		return 1;
	}

	APART int load(const std::string &word)
	{
		return parse(word) + 1;
	}
};
} // namespace app

int main(int argc, char **argv)
{
	app::Parser parser;

	std::printf("%ld %d\n", app::count("abc", 11) + app::count(5), app::twice(4));
	parser.valid(argv[1]);
	if (argc > 2)
		return parser.load(argv[1]);
	try {
		parser.load(argv[1]);
	} catch (const std::invalid_argument &) {
		return parser.load("ok") - 1;
	}
}
