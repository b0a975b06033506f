"""Harnesses under each schedule, against AFL++. openssl and planted are parts of the benchmark."""
