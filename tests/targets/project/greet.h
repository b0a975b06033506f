/* A project of one program and one shared library, with three build systems. */
#ifndef GREET_H
#define GREET_H

void greet(const char *name);

#endif
