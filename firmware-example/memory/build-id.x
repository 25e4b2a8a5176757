SECTIONS {
  .note.gnu.build-id : ALIGN(4) { __silt_build_id = .; KEEP(*(.note.gnu.build-id)) } > FLASH
} INSERT AFTER .rodata;
