/* Gives the variables that are marked KEPT pages of their own, which rewinding leaves alone. */
SECTIONS {
    .kept (NOLOAD) : ALIGN(4096) {
        HIDDEN(kept_begin = .);
        *(.bss.kept)
        *(.bss.kept.arrays)
        . = ALIGN(4096);
        HIDDEN(kept_end = .);
    }
} INSERT AFTER .bss;
