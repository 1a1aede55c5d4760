# Installing.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

.PHONY: install
install: all
	mkdir -p '$(DESTDIR)$(PREFIX)/bin' '$(DESTDIR)$(PREFIX)/include' '$(DESTDIR)$(LIBDIR)'
	install -C -m 755 $(BUILT)/libgasnet.so '$(DESTDIR)$(LIBDIR)/libgasnet.so.1'
	ln -sf libgasnet.so.1 '$(DESTDIR)$(LIBDIR)/libgasnet.so'
	install -C -m 644 $(BUILT)/libgasnet.a '$(DESTDIR)$(LIBDIR)'
	cp -Ru include/. $(wildcard compat/include/.) '$(DESTDIR)$(PREFIX)/include'
	for command in gasnetrun upcc upcrun; do \
	    [ ! -f $(BUILT)/$$command ] || install -C $(BUILT)/$$command '$(DESTDIR)$(PREFIX)/bin'; done
	for alias in gasnetrun_smp gasnetrun_udp gasnetrun_ofi amudprun; do \
	    ln -sf gasnetrun '$(DESTDIR)$(PREFIX)/bin/'$$alias; done
