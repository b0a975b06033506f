/* A plugin for Mosquitto, which has no method of enhanced authentication of its own. This one takes
 * any method, asks once to continue, and lets the client in. It is built with -shared, and needs
 * none of the arguments that the broker passes. */
enum { SUCCESS = 0, CONTINUE = -4, INTERFACE_VERSION = 4 };

#define ANSWER(function, result)                                                                   \
    int function(void);                                                                            \
    int function(void) {                                                                           \
        return result;                                                                             \
    }

ANSWER(mosquitto_auth_plugin_version, INTERFACE_VERSION)
ANSWER(mosquitto_auth_plugin_init, SUCCESS)
ANSWER(mosquitto_auth_plugin_cleanup, SUCCESS)
ANSWER(mosquitto_auth_security_init, SUCCESS)
ANSWER(mosquitto_auth_security_cleanup, SUCCESS)
ANSWER(mosquitto_auth_acl_check, SUCCESS)
ANSWER(mosquitto_auth_start, CONTINUE)
ANSWER(mosquitto_auth_continue, SUCCESS)
