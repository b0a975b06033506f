bin_PROGRAMS = hello
hello_LDADD = libgreet.la
lib_LTLIBRARIES = libgreet.la
libgreet_la_SOURCES = greet.c
