# `make install` and `make uninstall`. compat/install.sh holds the list of files.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

# One shell word, whatever characters it holds.
quoted = '$(subst ','\'',$(1))'
INSTALLER = PREFIX=$(call quoted,$(PREFIX)) LIBDIR=$(call quoted,$(LIBDIR)) DESTDIR=$(call quoted,$(DESTDIR)) \
    CC=$(call quoted,$(CC)) CXX=$(call quoted,$(CXX)) compat/install.sh

# The commands find the library relative to themselves.
all: export GASNET_LIBDIR_FROM_BIN = $(shell $(INSTALLER) libdir-from-bin)

.PHONY: install uninstall
# Under sudo the user's Rust toolchain is out of reach, so what `make` built is installed as it is.
install: $(if $(and $(SUDO_USER),$(wildcard $(BUILT)/libgasnet.so)),,all)
	@$(INSTALLER) install $(BUILT)

uninstall:
	@$(INSTALLER) uninstall $(BUILT)
