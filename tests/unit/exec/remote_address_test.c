/* The guard of --connect, on text alone: nothing here opens a socket. */
#include "exec/remote/address.h"
#include "test.h"

static struct error err;

static bool resolves(const char *address, bool allow_remote) {
    struct port port;
    return remote_resolve(&(struct remote_config){.address = address, .allow_remote = allow_remote},
                          &port, &err);
}

static void plain_loopback_passes(void **state) {
    assert_true(resolves("127.0.0.1:21", false));
    assert_true(resolves("udp:localhost:53", false));
    assert_true(resolves("tcp:[::1]:21", false));
}

static void all_else_is_refused(void **state) {
    const char *const addresses[] = {"192.0.2.7:21", "0.0.0.0:21",        "[::]:21",
                                     "0177.1:21",    "127.0.0.1.test:21", "[::ffff:192.0.2.7]:21"};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        assert_false(resolves(addresses[i], false));
        assert_non_null(strstr(err.text, "not a loopback address"));
    }
}

static void leave_is_for_one_host(void **state) {
    assert_true(resolves("192.0.2.7:21", true));
    assert_false(resolves("udp:224.0.0.1:21", true));
    assert_non_null(strstr(err.text, "many hosts"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_loopback_passes),
        cmocka_unit_test(all_else_is_refused),
        cmocka_unit_test(leave_is_for_one_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
