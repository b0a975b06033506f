/* A Modbus device on a serial line, with the least that libmodbus needs. */
#include <modbus/modbus.h>

enum { DEVICE = 17, BAUD = 115200, COUNT = 32 };

int main(int argc, char **argv) {
    modbus_t *line = argc == 2 ? modbus_new_rtu(argv[1], BAUD, 'N', 8, 1) : 0;
    modbus_mapping_t *values = modbus_mapping_new(COUNT, COUNT, COUNT, COUNT);
    if (!line || modbus_set_slave(line, DEVICE) != 0 || modbus_connect(line) != 0)
        return 1;
    for (uint8_t request[MODBUS_RTU_MAX_ADU_LENGTH];;) {
        int len = modbus_receive(line, request);
        if (len > 0)
            modbus_reply(line, request, len, values);
    }
}
