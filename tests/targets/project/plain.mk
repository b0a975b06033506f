hello: hello.c libgreet.so
	$(CC) $(CFLAGS) $(LDFLAGS) $< -L. -lgreet -Wl,-rpath,$(CURDIR) -o $@

libgreet.so: greet.c
	$(CC) $(CFLAGS) $(LDFLAGS) -fPIC -shared $< -o $@
