#include "driver/costly_call.h"

#include "base/role.h"
#include "base/space.h"

static KEPT bool is_noted; /* a clone is replaced after such a case, and so has only one */

/* The maps are slow to read. So the 1st, 2nd, 4th... such call stands for the others. */
void costly_call_note(const struct registers *call) {
    if (is_noted || !fork_reason() || !driven())
        return;
    is_noted = true;
    struct channel_costly_call *noted = &channel->costly_call;
    uint64_t count = ++noted->count;
    if (count & (count - 1))
        return;
    noted->number = (uint32_t)registers_syscall(call);
    text_put(noted->reason, noted->reason + sizeof noted->reason, fork_reason());
    registers_to_dwarf(call, noted->place.registers);
    noted->stack_len = space_copy_stack(registers_sp(call), noted->stack, sizeof noted->stack);
    size_t len;
    const char *maps = space_read_maps(&len);
    memcpy(noted->maps, maps, noted->maps_len = min(len, sizeof noted->maps));
}
