#include "described.h"
#include "spec/bundled.h"

static void expressions_have_pythons_values(void **state) {
    static const char *const truths[] = {
        "1 + 2 * 3 - 4 == 3 and 2 ** 3 ** 2 == 512 and -2 ** 2 == -4 and ~5 == -6",
        "-7 // 2 == -4 and -7 % 3 == 2 and 7 / 2 == 3.5 and 1 << 70 >> 69 == 2",
        "0xff & 0b1010 | 0o20 ^ 1_0 == 26 and 1 < 2 <= 2 != 3 and not 1 < 3 < 2",
        "(0 or 'a') == 'a' and (1 and None) is None and 3 not in [1, 2] and 'el' in 'hello'",
        "'abcdef'[1:-1:2] == 'bd' and 'abc'[::-1] == 'cba' and b'abc'[1] == 98 and 'abc'[9:] == ''",
        "len('\\x80\\u00e9\\101\\q') == 6 and len(r'\\n') == 2 and 'a' \"b\" '''c''' == 'abc'",
        "f'{7:03d}|{255:X}|{{}}|{1 + 1}' == '007|FF|{}|2' and '%s %02x%%' % ('a', 10) == 'a 0a%'",
        "'{1}{0:.1f}'.format(2, 'x') == 'x2.0' and str(-12) == '-12' and int(' ff', 16) == 255",
        "[a * b for a in range(3) if a for b in (1, 10)] == [1, 10, 2, 20]",
        "' a  b '.split() == ['a', 'b'] and 'a,,b'.split(',', 1) == ['a', ',b']",
        "'-'.join(['a', 'b']).replace('-', '+-').upper() == 'A+-B' and 'ab'.find('b') == 1",
        "{'a': 1, 2: 3}[2] == 3 and {'a': 1}.get('b', 4) == 4 and list({'a': 1}.items()) == [('a', "
        "1)]",
        "(lambda a, b=2, *c, **d: [a, b, c, d])(1, *[3, 4], e=5) == [1, 3, [4], {'e': 5}]",
        "min(3, 1) == 1 and max([3, 1]) == 3 and sum(b'\\1\\2') == 3 and bytes([65]) == chr(65)",
        "(258).to_bytes(2, 'little') == b'\\2\\1' and int.from_bytes(b'\\1\\2', 'big') == 258",
        "struct.pack('<hI', -2, 1) == bytes.fromhex('feff 01000000')",
        "base64('ab') == 'YWI=' and unbase64('YWI=') == 'ab' and hex('\\xab') == 'ab'",
        /* The check values of the CRC catalogue, and vectors of RFCs 1071, 4231, 5869 and 7748. */
        "[f('123456789') for f in (crc32, crc32c, crc16, crc16_ccitt, crc16_modbus, crc16_xmodem)]"
        " == [0xcbf43926, 0xe3069283, 0xbb3d, 0x29b1, 0x4b37, 0x31c3]",
        "crc('123456789', 8, 7) == 0xf4 and ipv4(unhex('0001f203f4f5f6f7')) == 0x220d",
        "hmac('sha256', 'Jefe', 'what do ya want for nothing?')[:4] == unhex('5bdcc146')",
        "poly1305(unhex('85d6be7857556d337f4452fe42d506a80103808afb0db2fd4abff6af4149f51b'), "
        "'Cryptographic Forum Research Group')[:4] == unhex('a8061dc1')",
        "encrypt('aes-128-ccm', bytes(range(64, 80)), bytes(range(16, 28)), bytes(range(32, 56)), "
        "bytes(range(20)), 8)[-8:] == unhex('484392fbc1b09951')",
        "[decrypt('aes-128-ccm', bytes(16), bytes(12), data, 'a', 8) for data in [encrypt("
        "'aes-128-ccm', bytes(16), bytes(12), 'text', 'a', 8), bytes(12), '']] == ['text', None, "
        "None]",
        "power_mod('\\4', '\\x0d', '\\1\\xf1') == '\\1\\xbd' and power_mod('a', 'b', '') is None",
        "len(modp_prime(2048)) == 256 and modp_prime(1024)[8:12] == unhex('c90fdaa2')",
        "inflate(deflate('a' * 9000) + deflate('') + deflate('b')) == 'a' * 9000 + 'b'",
        "inflate(deflate('text')[:-5]) == 'text' and inflate('\\xff') is None and inflate('') == "
        "''",
        "pbkdf2('sha1', 'password', 'salt', 4096)[:4] == unhex('4b007901')",
        "hkdf_expand('sha256', hkdf_extract('sha256', '', '\\x0b' * 22), '', 42)[:4] == "
        "unhex('8da4e775')",
        "public_key('X25519', "
        "unhex('77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a'))"
        "[:4] == unhex('8520f009')",
        "shared_secret('P-256', 'a', public_key('P-256', 'b')) == shared_secret('P-256', 'b', "
        "public_key('P-256', 'a'))",
        "[(public_key('Ed25519', key)[:4] + ed25519_sign(key, '')[:4]).hex() for key in [unhex("
        "'9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60')]]"
        " == ['d75a9801e5564300']", /* RFC 8032 */
        "shared_secret('P-256', 'a', 'junk') is None and rsa_encrypt('junk', 'a') is None",
        "decrypt('aes-128-gcm', bytes(16), bytes(12), encrypt('aes-128-gcm', bytes(16), bytes(12), "
        "'a', 'b'), 'b') == 'a'",
        "decrypt('aes-128-gcm', bytes(16), bytes(12), encrypt('aes-128-gcm', bytes(16), bytes(12), "
        "'a', 'b'), 'c') is None",
    };
    for (size_t i = 0; i < COUNT_OF(truths); i++) {
        char *text = xprintf("s_initialize('A')\ns_static(str(%s))", truths[i]);
        struct spec *spec = describe(text);
        if (!view_equals(default_bytes(spec, "A"), LITERAL("True")))
            fail_msg("not true: %s", truths[i]);
        spec_free(spec);
        free(text);
    }
}

static void assert_refused(struct view text, const char *wanted) {
    struct error err = {0};
    assert_null(spec_parse(&(struct spec_source){"t", text}, 1, NULL, &err));
    assert_int_equal(err.kind, ERROR_INPUT);
    if (!strstr(err.text, wanted))
        fail_msg("wanted \"%s\" in:\n%s", wanted, err.text);
}

#define A "s_initialize('A')\n"

static void errors_say_where_and_what(void **state) {
    static const char *const cases[][2] = {
        {A "s_strnig('a')", "t:2:1: unknown name 's_strnig'; did you mean 's_string'?\n"
                            "    s_strnig('a')\n    ^"},
        {A "s_word(1, edian='>')", "t:2:11: unknown argument 'edian'; did you mean 'endian'?"},
        {A "s_word(1, type='lenght')", "t:2:11: 'type' of s_word() must be \"length\", \"marker\""},
        {A "s_word('\xc3\xa9x', 3)", "t:2:14: 'endian' of s_word() must be a string"},
        {A "s_string('a'\ns_static('b')", "t:2:9: this '(' is never closed"},
        {A "s_string('a)", "t:2:10: this string has no closing quote"},
        {A "s_string(\xe2\x80\x9c"
           "a\xe2\x80\x9d)",
         "t:2:10: unexpected character; write quotes as straight"},
        {A "  s_string('a')", "t:2:3: unexpected indentation"},
        {A "s_static('\\x4')", "t:2:11: this escape lacks hexadecimal digits"},
        {"s_string('a')", "t:1:1: this belongs in a message"},
        {A "s_block_start('b')\nend", "t:2:1: this block is never closed"},
        {A "s_block_end()", "t:2:1: no block is open"},
        {A A, "t:2:14: there is a message 'A' already"},
        {A "edn", "t:2:1: unknown name 'edn'; did you mean 'end'?"},
        {"s_initialize('USER')\nUSER\nsession.connect(s_get('USRE'))",
         "t:3:23: unknown message 'USRE'; did you mean 'USER'?"},
        {A "session.connect(s_get('PASS'))", "t:2:23: unknown message 'PASS'"},
        {A "s_size('bdy')\ns_string(name='body')",
         "t:2:8: unknown field or block 'bdy'; did you mean 'body'?"},
        {A "s_dword(name='a', compute='crc23', of='a')",
         "unknown computation 'crc23'; did you mean 'crc32'?"},
        {A "s_dword(name='a')\ns_dword(name='b')\ninDep('crc32', 'A', 'a', 'b')\ninDep('copy', "
           "'A', 'b', 'a')",
         "t:5:7: 'b' and 'a' are computed from each other"},
        {A "s_word(name='a')\nresDep('copy', 'A', 'a', 'regex', '(')",
         "t:3:35: bad regular expression"},
        {A "s_word(compute=lambda: cuont)\ncount = 1",
         "t:2:24: unknown name 'cuont'; did you mean 'count'?"},
        {A "s = s_state(key=1)\ns_word(compute=lambda: s.kye)",
         "t:3:26: unknown variable 'kye'; did you mean 'key'?"},
        {A "s_word(compute=lambda a: a)",
         "t:2:8: this function is called with 0 arguments, but takes 1"},
        {"import os\n" A "s_string(os.urandom(4))", "t:3:13: 'os' needs real Python"},
        {"import sys\nif sys.argv:\n    " A, "t:2:8: 'sys' needs real Python"},
        {A "s_from_file(filename='/etc/passwd')", "t:2:1: s_from_file() reads a file"},
        {A "s_include('../ftp')", "must be the name of a bundled description"},
        {"# backtalk description 2\n" A, "version 2 of the language"},
        {"\xff\xfes\n", "t:1:1: this is binary or UTF-16"},
        {"", "the description has no message"},
        {A "s_string('A' * 10**12)", "t:2:14: this string is longer than the limit of 16 MB"},
        {A "s_string('A' * 2**20)\ns_static('b')", "larger than the limit of 1 MB"},
        {A "x = [0] * 10**12", "limit of"},
        {A "x = 9 ** 9 ** 9", "takes over 126 bits"},
        {A "while True: pass", "t:2:13: this takes more than the limit of 30000000 steps"},
        {"def f(): f(); f()\nf()", "calls are nested deeper than the limit of 64"},
        {A "for i in range(65): s_block_start()\nfor i in range(65): s_block_end()",
         "nested deeper than the limit of 64"},
        {A "for i in range(4096): s_byte()", "limit of 4096 fields"},
        {"for i in range(1025):\n s_initialize(str(i))\n if i: session.connect(str(i - 1), str(i))",
         "limit of 1024 steps"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(view_of_text(cases[i][0]), cases[i][1]);
}

static void one_run_reports_several_errors_and_no_echoes(void **state) {
    struct error err = {0};
    struct view text = view_of_text(A "x = nope\ns_string(x)\ns_wrod(1)\ns_byte('ab')\n");
    assert_null(spec_parse(&(struct spec_source){"t", text}, 1, NULL, &err));
    assert_true(strstr(err.text, "t:2:") && strstr(err.text, "t:4:") && strstr(err.text, "t:5:"));
    assert_null(strstr(err.text, "t:3:"));
    assert_refused(view_of_text("a = = 1\ndef f(:\n    pass\nb = )\n"), "t:4:5: expected a value");
}

static void deep_and_long_expressions_are_refused(void **state) {
    static const char *const units[] = {
        "(", "[", "-", "not ", "lambda: ", "1 + ", "a.", "1 if 1 else ", "2 ** "};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        struct buf text = {0};
        while (text.len < 1 << 20)
            buf_add_text(&text, units[i]);
        assert_refused(buf_view(&text), "the limit of");
        buf_free(&text);
    }
}

static void files_read_alike_however_they_were_saved(void **state) {
    struct spec *spec =
        describe("\xef\xbb\xbf# caf\xc3\xa9\r\n\r\ns_initialize('A')  \r\nwith s_block():\r\n"
                 "\ts_static('''a\r\nb''' \\\r\n + 'c')\r\n \t\r\n\t# d\r\n\ts_static('d')");
    assert_bytes(default_bytes(spec, "A"), LITERAL("a\nbcd"));
    spec_free(spec);
}

static void a_boofuzz_script_loads_unchanged(void **state) {
    struct spec *spec = describe_from("tests/descriptions/boofuzz", NULL);
    assert_bytes(default_bytes(spec, "hello"),
                 LITERAL("\xca\xfe\x07\x00\x0aGET k07.\x09\x93\x02\x01"));
    assert_bytes(default_bytes(spec, "bye"), LITERAL("\x01\x02\x01\xffh\0i\0001.5"));
    assert_int_equal(spec_find_message(spec, "bye")->preamble.len, 1);
    assert_string_equal(spec_warnings(spec), "");
    spec_free(spec);
}

static void assert_way(struct message_list way, const char *wanted) {
    struct buf names = {0};
    VEC_EACH (message, &way)
        buf_printf(&names, "%s%s", names.len ? " " : "", (*message)->name);
    assert_string_equal(buf_text(&names), wanted);
    buf_free(&names);
}

static void the_papers_figures_load_in_either_order(void **state) {
    static const char *const files[] = {"tests/descriptions/figure3", "tests/descriptions/figure4"};
    for (size_t first = 0; first < 2; first++) {
        struct spec *spec = describe_from(files[first], files[!first]);
        assert_int_equal(spec_path_count(spec), 1);
        assert_way(spec_path(spec, 0), "USER PASS SYST PORT");
        assert_bytes(default_bytes(spec, "USER"), LITERAL("USER ftp\r\n"));
        assert_true(spec_find_message(spec, "USER")->weight == 2);
        assert_non_null(strstr(spec_warnings(spec), "'SYST' is not defined"));
        spec_free(spec);
    }
}

static void paths_take_every_edge_of_a_graph_with_cycles(void **state) {
    struct spec *spec =
        describe("for name in ['A'] if 0 else 'ABCD': s_initialize(name)\nsession.connect('A')\n"
                 "session.connect(['A', 'B'], ['B', 'C'])\nsession.connect('C', ['A', 'D'])");
    static const char *const paths[] = {"A B B", "A B C", "A C A", "A C D"};
    assert_int_equal(spec_path_count(spec), COUNT_OF(paths));
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_way(spec_path(spec, i), paths[i]);
    assert_way(spec_find_message(spec, "D")->preamble, "A C");
    spec_free(spec);
}

static void a_carrier_starts_at_once_or_after_the_upgrade(void **state) {
    struct spec *implicit = describe_from("tls13", "ftp"),
                *upgraded = describe_from("ftp", "tls13");
    assert_way(spec_find_message(implicit, "PASS")->preamble, "ClientHello Finished USER");
    assert_way(spec_find_message(upgraded, "PASS")->preamble, "AUTH ClientHello Finished USER");
    assert_way(spec_find_message(upgraded, "AUTH")->preamble, "");
    spec_free(implicit);
    spec_free(upgraded);
}

static void bundled_descriptions_load_cleanly_and_are_guessed(void **state) {
    for (size_t i = 0; i < bundled_count(); i++) {
        struct spec *spec = describe_from(bundled_at(i)->name, NULL);
        assert_string_equal(spec_warnings(spec), "");
        spec_free(spec);
    }
    struct endpoint dns = {.transport = TRANSPORT_UDP, .port = 53},
                    odd = {.transport = TRANSPORT_TCP, .port = 9};
    assert_string_equal(bundled_guess(LITERAL("220 An FTP server\r\n"), &dns).name, "ftp");
    assert_string_equal(bundled_guess(LITERAL("220 host ESMTP\r\n"), &odd).name, "smtp");
    assert_string_equal(bundled_guess(LITERAL("* OK ready\r\n"), &odd).name, "imap");
    assert_string_equal(bundled_guess(LITERAL("+OK Dovecot ready.\r\n"), &odd).name, "pop3");
    assert_string_equal(bundled_guess(LITERAL("\xff\xfd\x18"), &odd).name, "telnet");
    assert_string_equal(bundled_guess(LITERAL(":a NOTICE * :*** Looking\r\n"), &odd).name, "irc");
    assert_string_equal(bundled_guess(LITERAL(""), &dns).reason, "port");
    assert_null(bundled_guess(LITERAL("hello\n"), &odd).name);
}

static void each_usual_port_has_one_description(void **state) {
    static const char *const usual[][2] = {
        {"udp:5683", "coap"},     {"tcp:8080", "http"},  {"tcp:11211", "memcached"},
        {"tcp:1883", "mqtt"},     {"tcp:6379", "redis"}, {"tcp:8554", "rtsp"},
        {"udp:5060", "sip"},      {"tcp:25", "smtp"},    {"udp:67", "dhcp"},
        {"udp:547", "dhcp6"},     {"udp:69", "tftp"},    {"tcp:6667", "irc"},
        {"tcp:5432", "postgres"}, {"tcp:502", "modbus"}, {"udp:123", "ntp"},
        {"udp:161", "snmp"},      {"tcp:143", "imap"},   {"tcp:110", "pop3"},
        {"tcp:23", "telnet"},     {"tcp:631", "ipp"},    {"tcp:104", "dicom"},
    };
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        struct endpoint port;
        assert_true(endpoint_parse(view_of_text(usual[i][0]), &port, &(struct error){0}));
        assert_string_equal(bundled_guess(LITERAL(""), &port).name, usual[i][1]);
    }
}

static void fields_share_their_values_only_if_these_are_equal(void **state) {
    struct spec *spec = describe("s_initialize('A')\n"
                                 "s_byte(1, values=[2, 3])\n"
                                 "s_byte(4, values=[2, 3])\n"
                                 "s_word(1, values=[2, 3])");
    const struct node *fields = spec_find_message(spec, "A")->form->nodes + 1;
    assert_ptr_equal(fields[0].values.items, fields[1].values.items);
    assert_bytes(fields[1].values.items[1].bytes, LITERAL("\3"));
    assert_bytes(fields[2].values.items[1].bytes, LITERAL("\3\0"));
    spec_free(spec);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_have_pythons_values),
        cmocka_unit_test(errors_say_where_and_what),
        cmocka_unit_test(one_run_reports_several_errors_and_no_echoes),
        cmocka_unit_test(deep_and_long_expressions_are_refused),
        cmocka_unit_test(files_read_alike_however_they_were_saved),
        cmocka_unit_test(a_boofuzz_script_loads_unchanged),
        cmocka_unit_test(the_papers_figures_load_in_either_order),
        cmocka_unit_test(paths_take_every_edge_of_a_graph_with_cycles),
        cmocka_unit_test(a_carrier_starts_at_once_or_after_the_upgrade),
        cmocka_unit_test(bundled_descriptions_load_cleanly_and_are_guessed),
        cmocka_unit_test(each_usual_port_has_one_description),
        cmocka_unit_test(fields_share_their_values_only_if_these_are_equal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
