# Builds every trigger into build/triggers. Run from the top of the repository.
source := tests/triggers
out := build/triggers
warnings := -Wall -Wextra -Wno-unused-parameter
bpf := $(wildcard $(source)/*.bpf.c)
native := $(filter-out $(bpf),$(wildcard $(source)/*.c))
scripts := $(wildcard $(source)/*.sh)

triggers := $(patsubst $(source)/%,$(out)/%,$(bpf:.c=.o) $(native:.c=) $(scripts))

all: $(triggers)

# The first strict build compiles everything again, to see the warnings that were let through.
ifeq ($(strict),true)
warnings += -Werror
$(triggers): $(out)/.strict
$(out)/.strict: | $(out)
	touch $@
endif

$(out)/%.bpf.o: $(source)/%.bpf.c | $(out)
	clang -O2 -g $(warnings) -target bpf -idirafter /usr/include/$(shell gcc -print-multiarch) -c $< -o $@

$(out)/%.sh: $(source)/%.sh | $(out)
	install -m 755 $< $@

# Static, so that no dynamic loader adds system calls of its own.
$(out)/%: $(source)/%.c | $(out)
	gcc -O2 -g $(warnings) -static -pthread $< -o $@

$(out):
	mkdir -p $@
