/* Every oracle, by the name of its struct. Where several suspect a case, the first judges it. */
#pragma once

#define EACH_ORACLE(ROW)                                                                           \
    ROW(oracle_crash)                                                                              \
    ROW(oracle_hang)                                                                               \
    ROW(oracle_out_of_memory)                                                                      \
    ROW(oracle_deadlock)                                                                           \
    ROW(oracle_server_exit)                                                                        \
    ROW(oracle_panic)                                                                              \
    ROW(oracle_command_injection)                                                                  \
    ROW(oracle_path_escape)                                                                        \
    ROW(oracle_auth_bypass)                                                                        \
    ROW(oracle_plaintext_injection)                                                                \
    ROW(oracle_resource_exhaustion)                                                                \
    ROW(oracle_descriptor_leak)                                                                    \
    ROW(oracle_memory_leak)                                                                        \
    ROW(oracle_memory_before_login)                                                                \
    ROW(oracle_reply_backlog)                                                                      \
    ROW(oracle_uninitialized_reply)
