# Builds every trigger into build/triggers. Run from the top of the repository.
source := tests/triggers
out := build/triggers
warnings := -Wall -Wextra -Werror -Wno-unused-parameter
bpf := $(wildcard $(source)/*.bpf.c)
native := $(filter-out $(bpf),$(wildcard $(source)/*.c))
scripts := $(wildcard $(source)/*.sh)

all: $(patsubst $(source)/%,$(out)/%,$(bpf:.c=.o) $(native:.c=) $(scripts))

$(out)/%.bpf.o: $(source)/%.bpf.c | $(out)
	clang -O2 -g $(warnings) -target bpf -idirafter /usr/include/$(shell gcc -print-multiarch) -c $< -o $@

$(out)/%.sh: $(source)/%.sh | $(out)
	install -m 755 $< $@

# Static, so that no dynamic loader adds system calls of its own.
$(out)/%: $(source)/%.c | $(out)
	gcc -O2 -g $(warnings) -static -pthread $< -o $@

$(out):
	mkdir -p $@
