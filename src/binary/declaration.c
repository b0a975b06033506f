#include "binary/declaration.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_NESTING = 64 };

/* A copy of a function refers to an abstract entry, which has what all copies share. */
static Dwarf_Die origin_of(Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin) ? origin
                                                                                          : *die;
}

/* Without typedefs and qualifiers. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static int tag_of_type(Dwarf_Die *variable) {
    Dwarf_Die type;
    return type_of(variable, &type) ? dwarf_tag(&type) : DW_TAG_unspecified_type;
}

static bool is_text(Dwarf_Die *variable) {
    Dwarf_Die pointer, element;
    return type_of(variable, &pointer) && dwarf_tag(&pointer) == DW_TAG_pointer_type &&
           type_of(&pointer, &element) && strcmp(dwarf_diename(&element) ?: "", "char") == 0;
}

static void add_parameter(struct declaration *declaration, Dwarf_Die *parameter) {
    int type = tag_of_type(parameter);
    bool is_number = type == DW_TAG_base_type || type == DW_TAG_enumeration_type;
    declaration->takes_pointer |= !is_number;
    declaration->takes_text |= is_text(parameter);
    if (declaration->parameters++ == 0)
        declaration->takes_number_first = is_number;
}

static void read_scope(struct declaration *declaration, Dwarf_Die *scope, int depth) {
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(scope, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_formal_parameter) {
            add_parameter(declaration, &die);
        } else if (tag == DW_TAG_unspecified_parameters) {
            declaration->is_variadic = true;
        } else if (tag == DW_TAG_lexical_block) {
            read_scope(declaration, &die, depth + 1);
        } else if (tag == DW_TAG_variable && !dwarf_hasattr(&die, DW_AT_artificial)) {
            int type = tag_of_type(&die);
            declaration->has_local_buffer |= type == DW_TAG_array_type ||
                                             type == DW_TAG_structure_type ||
                                             type == DW_TAG_union_type || type == DW_TAG_class_type;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

void declaration_read(struct declaration *declaration, Dwarf_Die *function, uint64_t to_offset) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        VEC_PUSH(&declaration->ranges,
                 (struct code_range){(uint32_t)(start + to_offset), (uint32_t)(end + to_offset)});
    Dwarf_Die origin = origin_of(function);
    read_scope(declaration, &origin, 0);
    declaration->never_returns = dwarf_hasattr_integrate(function, DW_AT_noreturn);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* One call in the source is inlined twice if its caller is. */
static bool is_for_same_call(Dwarf_Die *a, Dwarf_Die *b) {
    if (dwarf_tag(a) == DW_TAG_subprogram || dwarf_tag(b) == DW_TAG_subprogram)
        return dwarf_dieoffset(a) == dwarf_dieoffset(b);
    return number_of(a, DW_AT_call_line) == number_of(b, DW_AT_call_line) &&
           number_of(a, DW_AT_call_column) == number_of(b, DW_AT_call_column);
}

static bool holds_other_copy(Dwarf_Die *scope, Dwarf_Die *function, Dwarf_Off wanted, int depth) {
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && dwarf_hasattr(&die, DW_AT_abstract_origin)) {
            Dwarf_Die origin = origin_of(&die);
            if (dwarf_dieoffset(&origin) == wanted && !is_for_same_call(&die, function))
                return true;
        }
        if ((is_function || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace) &&
            holds_other_copy(&die, function, wanted, depth + 1))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

bool declaration_has_other_copies(Dwarf_Die *function) {
    const char *file = declaration_file(function), *suffix = file ? strrchr(file, '.') : NULL;
    if (suffix && suffix[1] == 'h')
        return true;
    Dwarf_Die unit, origin = origin_of(function);
    return dwarf_hasattr(function, DW_AT_abstract_origin) &&
           dwarf_diecu(function, &unit, NULL, NULL) &&
           holds_other_copy(&unit, function, dwarf_dieoffset(&origin), 0);
}

/* dwarf_decl_file() takes file 0 for none, but in DWARF 5 it is the unit's own. */
const char *declaration_file(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}
